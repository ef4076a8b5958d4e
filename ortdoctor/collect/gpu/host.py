"""What the operating system shows of NVIDIA's hardware and kernel driver."""

from __future__ import annotations

import os
import re
import sys

from ortdoctor.facts.snapshot.gpu import GpuHost
from ortdoctor.system.files import Files

_PCI = "/sys/bus/pci/devices"
_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
_DEVICE_FILE = re.compile(r"nvidia(ctl|\d+|-uvm)|dxg|nvmap|nvhost-(ctrl-)?gpu")
_CONTAINER_MARKS = {
    "kubernetes": "/var/run/secrets/kubernetes.io",
    "docker": "/.dockerenv",
    "podman": "/run/.containerenv",
    "apptainer": "/.singularity.d",
}


def linux_host(files: Files) -> GpuHost:
    present = [f"/dev/{name}" for name in files.listdir("/dev") if _DEVICE_FILE.fullmatch(name)]
    return GpuHost(
        pci_gpus=_pci_gpus(files),
        kernel_module=_kernel_module(files),
        nouveau=files.is_dir("/sys/module/nouveau"),
        device_files=tuple(present) if files.is_dir("/dev") else None,
        denied_files=tuple(
            path for path in present if not os.access(files.host_path(path), os.R_OK | os.W_OK)
        ),
        container=next((kind for kind, mark in _CONTAINER_MARKS.items() if files.stat(mark)), None),
        wsl="microsoft" in files.read_text("/proc/sys/kernel/osrelease").lower(),
        jetson=files.is_file("/etc/nv_tegra_release")
        or "nvidia,tegra" in files.read_text("/proc/device-tree/compatible"),
    )


def _pci_gpus(files: Files) -> int | None:
    def is_gpu(slot: str) -> bool:
        return files.read_text(f"{_PCI}/{slot}/vendor", 16).strip() == _NVIDIA_VENDOR and (
            files.read_text(f"{_PCI}/{slot}/class", 16).startswith(_DISPLAY_CLASS)
        )

    slots = files.listdir(_PCI)
    return sum(map(is_gpu, slots)) if slots else None


def _kernel_module(files: Files) -> str | None:
    for path in ("/sys/module/nvidia/version", "/proc/driver/nvidia/version"):
        if match := re.search(r"\b\d{2,3}\.\d+(\.\d+)?\b", files.read_text(path, 4096)):
            return match[0]
    modules = files.listdir("/sys/module")
    return "" if modules and not {"nvidia", "nvgpu"} & set(modules) else None


def windows_host() -> GpuHost:
    """The registry also keeps cards that were taken out, so only an absence is certain."""
    vendors = _registered_pci_devices()
    absent = bool(vendors) and not any(name.upper().startswith("VEN_10DE") for name in vendors)
    return GpuHost(pci_gpus=0 if absent else None)


def _registered_pci_devices() -> list[str]:
    names: list[str] = []
    if sys.platform == "win32":
        import winreg

        path = r"SYSTEM\CurrentControlSet\Enum\PCI"
        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                names = [winreg.EnumKey(key, i) for i in range(winreg.QueryInfoKey(key)[0])]
        except OSError:
            return []
    return names
