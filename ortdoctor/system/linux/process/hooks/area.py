"""The block of memory through which the calls to one library pass.

It holds a mark, a list of awaited first arguments, the call hook, a row for each function, and the
moved starts of the functions that are not called through a table.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise

from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.hooks.frames import MARK
from ortdoctor.system.linux.process.hooks.machine import Machine
from ortdoctor.system.linux.process.hooks.stops import Space

if sys.platform == "win32":
    raise ImportError("not for Windows")

SIZE = 0x5000  # the loader's hook maps this much
_AWAITED, _HOOK, _MOVED, _ROWS = 0x10, 0x110, 0x400, 0x1000
_MOVED_SIZE, _ROW_SIZE = 48, 32
_LOWEST = 1 << 20


class Area:
    def __init__(self, machine: Machine, address: int) -> None:
        self.address = address
        self._machine = machine
        self._rows: list[tuple[str, int]] = []  # each function's name, and where it really is
        self._moved = 0

    def copy(self) -> Area:
        other = Area(self._machine, self.address)
        other._rows, other._moved = list(self._rows), self._moved
        return other

    def prepare(self, space: Space) -> None:
        space.write(self.address, MARK.ljust(_HOOK, b"\0") + self._machine.call_hook)

    def function_at(self, row: int) -> str | None:
        index = (row - self.address - _ROWS) // _ROW_SIZE
        return self._rows[index][0] if 0 <= index < len(self._rows) else None

    def hook_table(
        self, space: Space, table: int, names: Sequence[str], stops_at: Callable[[str], int]
    ) -> None:
        """Points a table of functions at rows, which call them."""
        targets = space.words(table, len(names))
        rows = [at and self._add(name, at) for name, at in zip(names, targets, strict=True)]
        self.set_stops(space, stops_at)
        space.write(table, struct.pack(f"<{len(rows)}Q", *rows))

    def hook_function(
        self, space: Space, name: str, address: int, stops_at: Callable[[str], int]
    ) -> bool:
        """Makes its first instruction a jump to a row. No thread may be in it yet."""
        place = self.address + _MOVED + self._moved * _MOVED_SIZE
        moved = self._machine.moved_start(space.read(address, 32), address, place)
        if moved is None or place + _MOVED_SIZE > self.address + _ROWS:
            return False
        self._moved += 1
        space.write(place, moved)
        row = self._add(name, place)
        self.set_stops(space, stops_at)
        space.write(address, self._machine.jump(address, row))
        return True

    def set_stops(self, space: Space, stops_at: Callable[[str], int]) -> None:
        rows = []
        for index, (name, target) in enumerate(self._rows):
            code = self._machine.row(self._row(index), self.address + _HOOK)
            rows.append(struct.pack("<16sQQ", code, target, stops_at(name)))
        self._write(space, self._row(0), b"".join(rows))

    def set_awaited(self, space: Space, values: Sequence[int]) -> None:
        data = struct.pack(f"<{len(values)}Q", *values)[: _HOOK - _AWAITED - 8]
        self._write(space, self.address + _AWAITED, data.ljust(_HOOK - _AWAITED, b"\0"))

    def _write(self, space: Space, address: int, data: bytes) -> None:
        """A forked child may have executed another program before we hear of it."""
        if space.read(self.address, len(MARK)) == MARK:
            space.write(address, data)

    def _add(self, name: str, target: int) -> int:
        if self._row(len(self._rows) + 1) > self.address + SIZE:
            return target
        self._rows.append((name, target))
        return self._row(len(self._rows) - 1)

    def _row(self, index: int) -> int:
        return self.address + _ROWS + index * _ROW_SIZE


def free_place(machine: Machine, thread: int, near: int) -> int | None:
    """The nearest that has room for an area, and into which no heap or stack will grow."""
    spans = [(0, _LOWEST, b"")]
    for line in procfs.read(f"/proc/{thread}/maps").splitlines():
        start, end = line.split(None, 1)[0].split(b"-")
        spans.append((int(start, 16), int(end, 16), line))
    places = [
        above - SIZE
        for (_, below, lower), (above, _, upper) in pairwise(spans)
        if above - below >= SIZE
        and not (lower.endswith(b"[heap]") or upper.endswith((b"[stack]", b"[heap]")))
    ]
    nearest = min(places, key=lambda place: abs(place - near), default=None)
    return nearest if nearest and abs(nearest - near) < machine.reach else None
