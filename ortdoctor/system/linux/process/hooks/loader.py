"""Makes a process stop whenever its loader has loaded or is about to unload a library.

The protocol is the one that debuggers use: `struct r_debug` in <link.h>.
"""

from __future__ import annotations

import struct
import sys
from typing import NamedTuple

from ortdoctor.system.binaries.function_symbols import symbols_starting
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.hooks.machine import Machine
from ortdoctor.system.linux.process.hooks.stops import Space
from ortdoctor.system.linux.process.stack import file_at

if sys.platform == "win32":
    raise ImportError("not for Windows")

_AT_BASE = 7
_PT_LOAD, _EXECUTABLE = 1, 1
_PAGE = 4096
_RT_CONSISTENT = 0
_MOST_LIBRARIES = 10_000


class Patch(NamedTuple):
    address: int
    data: bytes


class _Plan(NamedTuple):
    """The addresses count from the loader's first byte."""

    hook: Patch
    jump: Patch
    undo: Patch


class LoaderHooks:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._plans: dict[bytes, _Plan | None] = {}  # by a loader's headers, with its build id

    def install(self, pid: int, space: Space) -> Patch | None:
        """For a process that has just begun a program. It gives the patch that undoes it."""
        vector = procfs.read(f"/proc/{pid}/auxv")
        base = dict(struct.iter_unpack("<QQ", vector[: len(vector) & ~15])).get(_AT_BASE)
        headers = space.read(base, 1024) if base else b""
        if not (base and headers.startswith(b"\x7fELF\2")):
            return None
        if headers not in self._plans:
            self._plans[headers] = self._plan(pid, space, base)
        plan = self._plans[headers]
        if plan is None:
            return None
        for patch in plan.hook, plan.jump:
            space.write(base + patch.address, patch.data)
        return Patch(base + plan.undo.address, plan.undo.data)

    def _plan(self, pid: int, space: Space, base: int) -> _Plan | None:
        path = f"/proc/{pid}/root{file_at(pid, base)}"
        symbols = symbols_starting(path, "_", "exported")
        function, record = symbols.get("_dl_debug_state"), symbols.get("_r_debug")
        if not (function and record):
            return None
        code = space.read(base + function, 16)
        # The rest of the last page of the loader's code is mapped with it, and never used.
        start = _end_of_code(space, base)
        hook = self._machine.loader_hook(start, record)
        if len(hook) > -start % _PAGE or not self._machine.is_empty_function(code):
            return None
        jump = self._machine.jump(function, start)
        # One instruction undoes it, since other threads may be passing through.
        undo = Patch(start, self._machine.plain_return)
        return _Plan(Patch(start, hook), Patch(function, jump), undo)


def _end_of_code(space: Space, base: int) -> int:
    table, count = struct.unpack("<32xQ16xH", space.read(base, 58))
    segments = struct.iter_unpack("<II8xQ16xQ8x", space.read(base + table, 56 * count))
    ends = (
        address + size
        for kind, flags, address, size in segments
        if kind == _PT_LOAD and flags & _EXECUTABLE
    )
    return int(max(ends, default=0))


class Library(NamedTuple):
    bias: int
    name: str  # as the loader opened it; empty for the program itself


class LinkMap:
    """The loader's list of one process's libraries. Only its new end is read each time."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], Library] = {}
        self._last = 0

    def __contains__(self, library: Library) -> bool:
        return library in self._known.values()

    def copy(self) -> LinkMap:
        other = LinkMap()
        other._known, other._last = dict(self._known), self._last
        return other

    def added(self, space: Space, record: int) -> list[Library] | None:
        """None if the loader is about to unload some."""
        _, first, _, state = space.words(record, 4)
        if state & 0xFFFFFFFF != _RT_CONSISTENT:
            self._last = 0
            return None
        earlier, added = self._known, []
        if not self._last:
            self._known = {}
        entry = self._last or first
        while entry and len(self._known) < _MOST_LIBRARIES:
            bias, name, dynamic, following = space.words(entry, 4)
            library = earlier.get((entry, dynamic))
            if library is None:
                library = Library(bias, space.text(name, 1024))
                added.append(library)
            elif entry != self._last and (entry, dynamic) in self._known:
                break  # the list has been overwritten, and runs in a circle
            self._known[entry, dynamic] = library
            self._last, entry = entry, following if following != entry else 0
        return added
