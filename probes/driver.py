"""Asks the CUDA driver API for its version and devices, without ORT or the CUDA runtime."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from typing import Any, Mapping

from .events import emit

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_PCI_BUS, _PCI_DOMAIN = 33, 50
_MOST_DEVICES = 64


class _Refused(Exception):
    pass


def main(request: Mapping[str, Any]) -> None:
    emit("call", name="loading the library")
    try:
        if sys.platform == "win32":
            library = ctypes.WinDLL(request["library"])
        else:
            library = ctypes.CDLL(request["library"])
    except OSError as error:
        emit("facts", load_error=str(error))
        return
    try:
        _ask(library)
    except _Refused as refusal:
        emit("facts", error=refusal.args[0])


def _ask(library: ctypes.CDLL) -> None:
    def call(name: str, *arguments: object) -> None:
        emit("call", name=name)
        status = getattr(library, name)(*arguments)
        if status:
            raise _Refused(status)

    def number(name: str, *arguments: object) -> int:
        value = ctypes.c_int()
        call(name, ctypes.byref(value), *arguments)
        return value.value

    version = number("cuDriverGetVersion")  # which answers before cuInit, and with no GPU
    emit("facts", cuda_version=version)
    call("cuInit", 0)
    devices = []
    for index in range(min(number("cuDeviceGetCount"), _MOST_DEVICES)):
        device = number("cuDeviceGet", index)
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        call("cuDeviceGetName", name, len(name) - 1, device)
        call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
        major = number("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        minor = number("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        facts = {"name": name.value.decode(errors="replace"), "memory": memory.value}
        facts["capability"] = f"{major}.{minor}"
        with contextlib.suppress(_Refused):  # a GPU need not be on a PCI bus
            domain = number("cuDeviceGetAttribute", _PCI_DOMAIN, device)
            bus = number("cuDeviceGetAttribute", _PCI_BUS, device)
            facts["address"] = f"{domain:04x}:{bus:02x}"
        devices.append(facts)
    emit("facts", devices=devices)
