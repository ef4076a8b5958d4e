"""Whether a binary can run here, and the Python that would load it."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import replace
from functools import cache

from ortdoctor.collect.host import HOST_SYSTEM
from ortdoctor.collect.python.interpreters import find_interpreter, is_script
from ortdoctor.facts.snapshot.linking import Closure, Link
from ortdoctor.facts.snapshot.target import Platform
from ortdoctor.support.errors import InputError
from ortdoctor.support.paths import base_name
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import glibc_interpreter, libc_of, libc_wanted, musl_machine
from ortdoctor.system.macos.mac import process_machine

_SYSTEMS = {"elf": "linux", "pe": "windows", "macho": "macos"}


def kind_of(files: Files, path: str) -> tuple[str | None, str | None]:
    """The system and the machine, as far as they are known."""
    binary = files.binary(path)
    if binary.format == "other" and path.endswith(".dylib"):
        return "macos", None
    if code := binary.slice_for(None):
        return code.platform or "macos", binary.machine
    is_android = binary.format == "elf" and libc_wanted(binary) == "bionic"
    return "android" if is_android else _SYSTEMS.get(binary.format), binary.machine


def is_program(files: Files, path: str) -> bool:
    return files.binary(path).is_program or path.lower().endswith(".exe")


def closeness(files: Files, path: str) -> int:
    """Higher for a file that is more nearly made for this machine, or for the image."""
    system, machine = kind_of(files, path)
    own_system, own_machine = own_kind(files)
    if system is None:  # too damaged to tell, which must not hide it
        system, machine = "windows" if path.lower().endswith(".dll") else "linux", own_machine
    if system == "macos":  # away from a Mac, no kind of Mac is nearer than the other
        return 2 + (machine in (None, own_machine)) if own_system == "macos" else 0
    return 2 * (system == own_system) + (machine == own_machine)


def is_for_here(files: Files, path: str) -> bool:
    """A file that is too damaged to tell counts, and so does one that this system may emulate."""
    (system, machine), (own_system, own_machine) = kind_of(files, path), own_kind(files)
    if system not in (None, own_system):
        return False
    return own_system != "linux" or machine in (None, own_machine)


def is_for_another_linux(files: Files, path: str) -> bool:
    kind = kind_of(files, path)
    return not files.root and kind[0] == "linux" and kind[1] is not None and kind != own_kind(files)


def as_seen_from_afar(closure: Closure) -> Closure:
    """A library missing here may exist on the target's machine, unless ORT ships it."""

    def unjudged(link: Link) -> Link:
        if link.state != "missing" or "onnxruntime" in base_name(link.name):
            return link
        return Link(link.name, link.needed_by, "not-checked", link.kind)

    return replace(closure, links=tuple(map(unjudged, closure.links)))


def platform_of(files: Files, entry: str, platform: Platform) -> Platform:
    """A glibc build says nothing of the system around it, which may have only musl."""
    if kind_of(files, entry)[0] == "macos" != platform.system:  # too damaged to be read
        return Platform("macos")
    loader = glibc_interpreter(files.binary(entry))
    if platform.libc != "glibc" or loader is None or files.is_file(loader):
        return platform
    musl = files.is_file(f"/lib/ld-musl-{musl_machine(files.binary(entry))}.so.1")
    return replace(platform, libc="musl", libc_version=None) if musl else platform


def probe_python(files: Files, library: str, given: str | None) -> str | None:
    """An interpreter that can load this library. None if there is none."""
    if kind_of(files, library)[0] == HOST_SYSTEM == "windows":
        from ortdoctor.collect.windows.matching_python import matching_python

        machine = files.binary(library).machine or own_kind(files)[1]
        return matching_python(machine, given and _given_python(given))
    if given is not None:
        python = _given_python(given)
        if not is_script(Files(), python) and not _can_load(files, python, library):
            kind = " ".join(filter(None, kind_of(files, library)))
            raise InputError(f"--probe-python {given} cannot load a library for {kind} here")
        return python
    return sys.executable if sys.executable and _can_load(files, sys.executable, library) else None


def _given_python(given: str) -> str:
    python = find_interpreter(Files(), os.path.abspath(shutil.which(given) or given))
    if python is None:
        raise InputError(f"--probe-python {given} is not a Python interpreter")
    return python


def _can_load(files: Files, python: str, library: str) -> bool:
    (system, machine), own = kind_of(files, library), kind_of(files, python)
    if system == HOST_SYSTEM == "macos":
        return machine in (None, process_machine(files, files.binary(python)))
    if system not in (None, HOST_SYSTEM) or machine not in (None, own[1]):
        return False
    wanted = libc_wanted(files.binary(library)) if system == "linux" else None
    return wanted in (None, libc_of(files, python).name)


def image_unlike(files: Files, library: str) -> str | None:
    """One of the image's own binaries, if this library is for another platform than those."""
    sample = _sample_of_image(files)
    system, machine = kind_of(files, library)
    if sample is None or system is None:
        return None
    own_system, own_machine = kind_of(files, sample)
    if own_system is None or (system, machine, own_machine) == (own_system, "x86", "x86-64"):
        return None
    is_alike = system == own_system and (system == "windows" or machine in (None, own_machine))
    return None if is_alike else sample


def _sample_of_image(files: Files) -> str | None:
    if not files.root:
        return None
    samples = ["/bin/sh", "/Windows/System32/kernel32.dll", *files.expand("/lib*/ld-*")]
    return next(filter(files.is_file, samples), None)


@cache
def own_kind(files: Files) -> tuple[str | None, str | None]:
    if sample := _sample_of_image(files):
        return kind_of(files, sample)
    own = Files().binary(sys.executable)
    return HOST_SYSTEM, process_machine(Files(), own) if own.slices else own.machine
