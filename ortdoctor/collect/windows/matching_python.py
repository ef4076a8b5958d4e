"""Finds a Python that can load a Windows DLL: a process holds code for one machine only."""

from __future__ import annotations

import sys

from ortdoctor.facts.catalog.releases import before
from ortdoctor.support.errors import InputError
from ortdoctor.system.binaries import read_binary

_OLDEST_PYTHON = (3, 8)


def matching_python(machine: str | None, probe_python: str | None) -> str | None:
    """--probe-python, else ours, else one that the `py` launcher knows. None if none fits."""
    if sys.platform == "win32":
        from ortdoctor.system.windows.loader.registry import registered_pythons

        if probe_python is not None:
            return _checked(probe_python, machine)
        return next((p for p in (sys.executable, *registered_pythons()) if _fits(p, machine)), None)
    return None


def _fits(python: str, machine: str | None) -> bool:
    binary = read_binary(python)
    return binary.machine == machine and not before(binary.file_version, _OLDEST_PYTHON)


def _checked(python: str, machine: str | None) -> str:
    own = read_binary(python).machine
    if own not in (None, machine):  # None may be a script that starts one
        raise InputError(
            f"--probe-python {python} is built for {own}, and the target for {machine}"
        )
    return python
