"""Requirements that are already there, held against a choice."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ortdoctor.diagnose.solver.needs import Machine, Needs
from ortdoctor.facts.snapshot.python import Pin

_SYS_PLATFORMS = {"windows": "win32", "macos": "darwin"}
_PLATFORM_SYSTEMS = {"windows": "Windows", "macos": "Darwin", "linux": "Linux"}
_PLATFORM_MACHINES = {
    ("windows", "x86-64"): "AMD64",
    ("windows", "aarch64"): "ARM64",
    ("macos", "aarch64"): "arm64",
}


@functools.cache
def parsed(text: str) -> Requirement | None:
    """None for one that no installer would read either."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return None
    requirement.name = canonicalize_name(requirement.name)
    return requirement


def allows(requirement: Requirement, version: str) -> bool:
    return _contains(str(requirement.specifier), version)


@functools.cache
def _contains(specifier: str, version: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def marker_values(machine: Machine) -> dict[str, str]:
    """All that a marker may ask, so that nothing of the doctor's own Python decides."""
    system, processor = machine.system or "linux", machine.machine or "x86-64"
    python = (machine.python or "3.12").rstrip("t")
    return {
        "os_name": "nt" if system == "windows" else "posix",
        "sys_platform": _SYS_PLATFORMS.get(system, system),
        "platform_system": _PLATFORM_SYSTEMS.get(system, system),
        "platform_machine": _PLATFORM_MACHINES.get(
            (system, processor), processor.replace("-", "_")
        ),
        "platform_release": "0",
        "platform_version": "0",
        "platform_python_implementation": "CPython",
        "implementation_name": "cpython",
        "implementation_version": f"{python}.99",
        "python_version": python,
        "python_full_version": f"{python}.99",
        "extra": "",
    }


@functools.cache
def applying(text: str, machine: Machine) -> Requirement | None:
    """The requirement, unless its marker leaves this machine out."""
    requirement = parsed(text)
    if requirement is None or requirement.marker is None:
        return requirement
    try:
        return requirement if requirement.marker.evaluate(marker_values(machine)) else None
    except (ValueError, KeyError):  # a marker that compares what cannot be compared
        return None


def pins_on(needs: Needs, *names: str) -> Iterator[tuple[Pin, Requirement]]:
    for pin in needs.pins:
        requirement = applying(pin.requirement, needs.machine)
        if requirement and requirement.name in names and requirement.specifier:
            yield pin, requirement


def worded(pin: Pin, requirement: Requirement) -> str:
    wanted = f"{requirement.name}{requirement.specifier}"
    return f"{pin.by} requires {wanted}" if pin.by else f"{wanted} is needed"
