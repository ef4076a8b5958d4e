"""The answers to the questions on ONNX Runtime's issue form, as far as a snapshot has them."""

from __future__ import annotations

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU

_PLATFORMS = {"linux": "Linux", "windows": "Windows", "macos": "Mac"}
_ARCHITECTURES = {"x86-64": "X64", "x86": "X86", "aarch64": "ARM64", "arm": "ARM32"}
_UNKNOWN = "Other / Unknown"


def issue_fields(snapshot: Snapshot) -> list[tuple[str, str]]:
    platform, runtime = snapshot.target.platform, snapshot.runtime
    libc = " ".join(filter(None, (platform.libc, platform.libc_version)))
    package = runtime.package if runtime else None
    wanted = [providers.title(name) for name in snapshot.required if name != CPU]
    fields = {
        "Platform": _PLATFORMS.get(platform.system, _UNKNOWN),
        "OS Version": ", ".join(filter(None, (platform.release, libc))),
        "ONNX Runtime Installation": f"the package {package}" if package else _UNKNOWN,
        "ONNX Runtime Version or Commit ID": snapshot.ort_version or "",
        "ONNX Runtime API": "Python" if snapshot.python else _UNKNOWN,
        "Architecture": _ARCHITECTURES.get(platform.machine or "", _UNKNOWN),
        "Execution Provider": ", ".join(wanted) or "Default CPU",
        "Execution Provider Library Version": ", ".join(_library_versions(snapshot)),
    }
    return [(name, answer) for name, answer in fields.items() if answer]


def _library_versions(snapshot: Snapshot) -> list[str]:
    """Of the copies that the loader picks."""
    links = (link for closure in snapshot.closures or () for link in closure.links)
    chosen = {link.chosen.path for link in links if link.chosen}
    versions = []
    if snapshot.runtime and snapshot.runtime.cuda_version:
        versions.append(f"built for CUDA {snapshot.runtime.cuda_version}")
    for copy in snapshot.copies or ():
        if copy.path in chosen and copy.version:
            library = nvidia_library(copy.name)
            versions.append(f"{library.title if library else copy.name} {copy.version}")
    gpu = snapshot.gpu
    for call in filter(None, (gpu.nvml, gpu.driver) if gpu else ()):
        versions += [f"driver {call.driver_version}"] if call.driver_version else []
        versions += [device.name for device in call.devices or () if device.name]
    return list(dict.fromkeys(versions))
