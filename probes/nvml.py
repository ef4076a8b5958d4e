"""Asks NVML, which sees the GPUs that CUDA_VISIBLE_DEVICES hides.

It runs under the doctor's own interpreter, for nvidia-ml-py. Serials and UUIDs are never read.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping

import pynvml

from .events import emit

_MOST_DEVICES = 64
_COMPUTE_MODES = {0: "default", 2: "prohibited", 3: "exclusive"}


def main(request: Mapping[str, Any]) -> None:
    try:
        emit("call", name="nvmlInit")
        pynvml.nvmlInit()
        emit("call", name="nvmlSystemGetDriverVersion")
        emit("facts", driver_version=_text(pynvml.nvmlSystemGetDriverVersion()))
        emit("call", name="nvmlDeviceGetCount")
        count = min(pynvml.nvmlDeviceGetCount(), _MOST_DEVICES)
        emit("call", name="nvmlDeviceGetHandleByIndex")
        handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(count)]
        emit("call", name="describing the devices")
        emit("facts", devices=[_describe(handle) for handle in handles])
    except pynvml.NVMLError as error:
        emit("facts", error=error.value)


def _describe(handle: object) -> dict[str, Any]:
    name = _optional(pynvml.nvmlDeviceGetName, handle)
    capability = _optional(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    memory = _optional(pynvml.nvmlDeviceGetMemoryInfo, handle)
    pci = _optional(pynvml.nvmlDeviceGetPciInfo, handle)
    mig = _optional(pynvml.nvmlDeviceGetMigMode, handle)  # the mode now, and after a reset
    return {
        "name": name and _text(name),
        "capability": capability and "{}.{}".format(*capability),
        "memory": memory and memory.total,
        "address": pci and f"{pci.domain:04x}:{pci.bus:02x}",
        "free_memory": memory and memory.free,
        "compute_mode": _COMPUTE_MODES.get(_optional(pynvml.nvmlDeviceGetComputeMode, handle)),
        "mig": mig and bool(mig[0]),
    }


def _optional(question: Callable[[object], Any], handle: object) -> Any:
    """Jetson and MIG devices answer some questions with "not supported"."""
    try:
        return question(handle)
    except pynvml.NVMLError:
        return None


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
