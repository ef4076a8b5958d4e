"""What several rules need to know about the CUDA stack."""

from __future__ import annotations

import re

from ortdoctor.facts.catalog.builds import cuda_of
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.queries import nvidia_closures
from ortdoctor.facts.snapshot.gpu import Device, GpuHost, LibraryCheck
from ortdoctor.facts.snapshot.linking import LibraryCopy
from ortdoctor.facts.snapshot.root import Snapshot

CONTROL_FILES = ("/dev/nvidiactl", "/dev/nvidia-uvm")
_ROOM_FOR_A_PROCESS = 1 << 30  # a context with cuBLAS and cuDNN, generously


def library_check(snapshot: Snapshot, provider: str | None) -> LibraryCheck | None:
    checks = snapshot.gpu.checks if snapshot.gpu else ()
    return next((check for check in checks if check.provider == provider), None)


def cuda_major(snapshot: Snapshot) -> int | None:
    """The CUDA that this ORT needs: by what its providers link, else by its build or release."""
    for closure in nvidia_closures(snapshot):
        binary = closure.binaries.get(closure.root)
        for library in map(nvidia_library, binary.needed if binary else ()):
            if library and library.family == "cuda" and library.major:
                return library.major
    runtime = snapshot.runtime
    if runtime and runtime.plugins and CUDA not in runtime.provider_libraries:
        return None  # a plugin's CUDA has nothing to do with ORT's release
    built_with = release(runtime.cuda_version if runtime else None)
    return built_with[0] if built_with else cuda_of(snapshot.ort_version)


def has_nvidia_gpu(snapshot: Snapshot) -> bool | None:
    """Whether the machine has one, usable or not. None where that cannot be told."""
    gpu = snapshot.gpu
    if gpu is None:
        return None
    # A driver that only a trial could load has seen the same machine.
    for seen in (gpu, *(trial.gpu for trial in snapshot.trials if trial.gpu)):
        if any(call and call.devices for call in (seen.driver, seen.nvml)):
            return True
    host = gpu.host
    if host is None:
        return None
    if host.pci_gpus or host.jetson or host.kernel_module:
        return True
    # WSL passes a GPU through without its PCI identity, and so may a sandbox.
    if host.wsl or has_gpu_file(host):
        return None
    # A /sys that lists modules and no PCI device is that of a machine with no such bus.
    return False if host.pci_gpus == 0 or host.kernel_module == "" else None


def has_gpu_file(host: GpuHost) -> bool:
    """/dev/nvidiactl and /dev/nvidia-uvm can be there without a GPU."""
    return any(path not in CONTROL_FILES for path in host.device_files or ())


def is_full(device: Device) -> bool:
    return device.free_memory is not None and device.free_memory < _ROOM_FOR_A_PROCESS


def is_compat(path: str) -> bool:
    """Whether it is the forward-compatibility driver, which CUDA images carry on any host."""
    return re.search(r"/(cuda-)?compat/(lib[\w.]*/)?libcuda\.so", path) is not None


def can_be_offered(copy: LibraryCopy) -> bool:
    """Whether putting this copy on the path can be a fix. A stub or a compat driver is none."""
    return not copy.is_stub and not is_compat(copy.path)
