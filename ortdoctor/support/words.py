"""Numbers and lists, as a sentence has them."""

from __future__ import annotations

from collections.abc import Iterable

_SYSTEMS = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}


def system_name(system: str) -> str:
    return _SYSTEMS.get(system, system)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: Iterable[str], most: int | None = None) -> str:
    """ "a, b and c", or past `most`, "a, b and 5 more"."""
    names = list(dict.fromkeys(items))
    if most is not None and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
