"""The modules of a debugged process."""

from __future__ import annotations

import ctypes
import ntpath
import os
import sys
from dataclasses import dataclass

from ortdoctor.facts.catalog.windows_dlls import is_api_set
from ortdoctor.facts.snapshot.process import Frame
from ortdoctor.system.binaries import read_binary
from ortdoctor.system.windows.process import api

if sys.platform != "win32":
    raise ImportError("for Windows only")

_LONGEST_PATH = 32768


@dataclass
class Module:
    path: str
    base: int
    size: int
    bits: int
    mapped: bool = True

    @property
    def name(self) -> str:
        return _name(self.path)


class Modules:
    def __init__(self, process: int) -> None:
        self.process = process
        wow64 = ctypes.c_int()
        api.is_wow64_process(process, ctypes.byref(wow64))
        self._is_wow64 = bool(wow64.value)
        self.bits = 32 if wow64.value else 8 * ctypes.sizeof(ctypes.c_void_p)
        self.machine = 0  # as the program's header numbers it
        self._all: list[Module] = []

    @property
    def mapped(self) -> list[Module]:
        return [module for module in self._all if module.mapped]

    def add(self, file: int | None, base: int, name_pointer: int = 0) -> Module | None:
        """Takes over the file's handle."""
        path = _path_of(file)
        # Under WOW64 the loader says System32 and means SysWOW64.
        opened = None if self._is_wow64 else self._name_as_opened(name_pointer)
        if opened and (path is None or _name(path) == _name(opened)):
            path = opened
        if file:
            api.close_handle(file)
        header = base + api.read_number(self.process, base + 0x3C, 4)
        self.machine = self.machine or api.read_number(self.process, header + 4, 2)
        bits = 32 if api.read_number(self.process, header + 24, 2) == 0x10B else 64
        size = api.read_number(self.process, header + 80, 4)
        if not path:
            return None
        self._all.append(Module(path, base, size, bits))
        return self._all[-1]

    def remove(self, base: int) -> None:
        for module in self._all:
            if module.base == base:
                module.mapped = False

    def module_at(self, address: int) -> Module | None:
        return next((each for each in self.mapped if 0 <= address - each.base < each.size), None)

    def frame_at(self, address: int) -> Frame:
        module = self.module_at(address)
        return Frame(module.path, address - module.base) if module else Frame(offset=address)

    def loaded(self) -> tuple[str, ...]:
        """Windows also maps DLLs that it then gives up on, and WOW64's own; those are left out."""
        names = {module.name for module in self._all}
        dlls = [
            module
            for module in self._all[1:]
            if module.bits == self.bits and _was_linked(module, names)
        ]
        return tuple(dict.fromkeys(module.path for module in self._all[:1] + dlls))

    def _name_as_opened(self, name_pointer: int) -> str | None:
        """The name that the loader used, where the handle may give another link's."""
        address = name_pointer and api.read_number(self.process, name_pointer, self.bits // 8)
        if not address:
            return None
        text = api.read_memory(self.process, address, 2048).decode("utf-16-le", "ignore")
        name, terminated, _ = text.partition("\0")
        return name if terminated and name[1:3] == ":\\" else None


def is_of_windows(path: str) -> bool:
    return path.lower().startswith(os.environ.get("SYSTEMROOT", "C:\\Windows").lower() + "\\")


def _name(path: str) -> str:
    return ntpath.basename(path).lower()


def _was_linked(module: Module, names: set[str]) -> bool:
    # Reading every file would be slow. Wine can leave a provider mapped after it failed to load.
    if module.mapped and not module.name.startswith("onnxruntime_providers_"):
        return True
    needed = read_binary(module.path).needed
    return all(name.lower() in names or is_api_set(name) for name in needed)


def _path_of(file: int | None) -> str | None:
    buffer = ctypes.create_unicode_buffer(_LONGEST_PATH)
    if not file or not api.final_path(file, buffer, len(buffer), 0):
        return None
    return buffer.value.replace("\\\\?\\UNC\\", "\\\\", 1).removeprefix("\\\\?\\")
