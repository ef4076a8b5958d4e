"""The platform and surroundings of a target."""

from __future__ import annotations

import os
import sys

from ortdoctor.facts.snapshot.target import Platform, TargetFacts, TargetKind
from ortdoctor.system.files import Files
from ortdoctor.system.linux.cpus import cpu_quota

_SYSTEMS = {"win32": "windows", "darwin": "macos"}
_MACHINES = {"x86_64": "x86-64", "amd64": "x86-64", "arm64": "aarch64", "i686": "x86"}

HOST_SYSTEM = _SYSTEMS.get(sys.platform, sys.platform)


def target_facts(
    files: Files, kind: TargetKind, path: str, binary: str, because: str | None = None
) -> TargetFacts:
    """`binary` is the file whose headers tell the platform."""
    platform = _platform(files, binary)
    on_linux = platform.system == "linux"
    return TargetFacts(
        kind=kind,
        path=path,
        platform=platform,
        chosen_because=because,
        root=files.root,
        working_folder=working_folder(files),
        has_shell=files.is_file("/bin/sh") if on_linux else None,
        has_machine_id=bool(files.size("/etc/machine-id")) if on_linux else None,
        memory_limit=_memory_limit(files),
        cores=None if files.root else os.cpu_count(),
        usable_cores=None if files.root else _usable_cores(),
        cpu_quota=cpu_quota(files) if on_linux and not files.root else None,
    )


def _platform(files: Files, binary_path: str) -> Platform:
    """By a binary's headers; for a file that has none, such as a script, the host's."""
    binary = files.binary(binary_path)
    if binary.format == "pe":
        return Platform("windows", binary.machine, binary.bits, release=_release(files, "windows"))
    if binary.format == "elf":
        from ortdoctor.system.linux.loader.libc import libc_of

        libc, version = libc_of(files, binary_path)
        release = _release(files, "linux")
        return Platform("linux", binary.machine, binary.bits, libc, version, release)
    if binary.format == "macho":
        from ortdoctor.system.macos.mac import mac_platform

        return mac_platform(files, binary)
    import platform

    machine = platform.machine().lower()
    bits = 64 if sys.maxsize > 2**32 else 32
    return Platform(HOST_SYSTEM, _MACHINES.get(machine, machine), bits, release=platform.release())


def _release(files: Files, system: str) -> str | None:
    if system == "windows":
        if sys.platform == "win32" and not files.root:
            return "Windows {}.{}.{}".format(*sys.getwindowsversion())
        return None
    for line in files.read_text("/etc/os-release").splitlines():
        if line.startswith("PRETTY_NAME="):
            return line.partition("=")[2].strip("\"'")
    return None


def working_folder(files: Files) -> str:
    """The root stands in for an image's, and for one that has been deleted."""
    if files.working_folder:
        return files.working_folder
    try:
        return "/" if files.root else os.getcwd()
    except OSError:
        return os.sep


def _usable_cores() -> int | None:
    affinity = getattr(os, "sched_getaffinity", None)
    try:
        return len(affinity(0)) if affinity else None
    except OSError:  # a sandbox may forbid the call
        return None


def _memory_limit(files: Files) -> int | None:
    if sys.platform == "win32" or files.root:
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit
