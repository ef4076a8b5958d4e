"""The memory of a stopped 64-bit Linux process, and the ELF modules mapped in it."""

from __future__ import annotations

import os
import struct
import sys
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ortdoctor.system.binaries.demangle import readable_name
from ortdoctor.system.binaries.function_symbols import function_at
from ortdoctor.system.linux.process import procfs

if sys.platform == "win32":
    raise ImportError("not for Windows")

_PT_LOAD, _PT_DYNAMIC, _PT_GNU_EH_FRAME = 1, 2, 0x6474E550
_DT_STRTAB, _DT_SYMTAB = 5, 6
_STT_FUNC = 2
_SYMBOL = struct.Struct("<IBxHQQ")
LARGEST_READ = 16 << 20


class Unreadable(Exception):
    """A crashed process may hold anything, so every reader is ready for this."""


class Region(NamedTuple):
    start: int
    end: int
    executable: bool
    path: str
    module_start: int  # where the same file's first page is
    writable: bool = False


class Memory:
    """The memory of a live process. A core file overrides how it is opened and read."""

    def __init__(self, thread: int) -> None:
        self.machine = os.uname().machine
        self._root = f"/proc/{thread}/root"
        self._descriptor = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
        self._regions: list[Region] = []
        self._modules: dict[int, Module] = {}
        self._unlinked: set[str] = set()
        starts: dict[str, int] = {}
        for line in procfs.read(f"/proc/{thread}/maps").splitlines():
            span, access, offset, _, _, *name = os.fsdecode(line).split(None, 5)
            start, end = (int(part, 16) for part in span.split("-"))
            path = "".join(name).removesuffix(" (deleted)")
            if line.endswith(b" (deleted)"):
                self._unlinked.add(path)
            if int(offset, 16) == 0:
                starts[path] = start
            first = starts.get(path, start)
            self._regions.append(Region(start, end, "x" in access, path, first, "w" in access))

    def close(self) -> None:
        os.close(self._descriptor)

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._descriptor, min(size, LARGEST_READ), address)
        except (OSError, OverflowError) as error:
            raise Unreadable from error

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        return next(iter(self.table(layout, address, 1)))

    def table(self, layout: str, address: int, count: int) -> list[tuple[Any, ...]]:
        size = struct.calcsize(layout) * count
        data = self.read(address, size)
        if len(data) != size:
            raise Unreadable
        return list(struct.iter_unpack(layout, data))

    def word(self, address: int) -> int:
        return int(self.unpack("<Q", address)[0])

    @property
    def regions(self) -> Sequence[Region]:
        return self._regions

    def file_for(self, path: str) -> str:
        """Where a mapped file can be opened from here, or "" if it is no longer that file."""
        if path in self._unlinked:
            return ""
        return self._root + path if os.path.exists(self._root + path) else path

    def region(self, address: int) -> Region | None:
        index = bisect_right(self._regions, address, key=lambda region: region.start) - 1
        return self._regions[index] if index >= 0 and address < self._regions[index].end else None

    def mapped_files(self) -> dict[str, int]:
        """The address of each file's first page, by its path."""
        return {each.path: each.module_start for each in self._regions if each.executable}

    def module(self, address: int) -> Module | None:
        region = self.region(address)
        if region is None or not region.path.startswith(("/", "[vdso]")):
            return None
        if region.module_start not in self._modules:
            self._modules[region.module_start] = Module(self, region.path, region.module_start)
        return self._modules[region.module_start]


class Module:
    def __init__(self, memory: Memory, path: str, start: int) -> None:
        self.path = path
        self.bias = start  # an address less this is what addr2line takes
        self._memory = memory
        self._segments: dict[int, tuple[int, int]] = {}  # the first of each type: address, size
        try:
            magic, table, count = memory.unpack("<5s27xQ16xH", start)
            if magic != b"\x7fELF\2":
                return
            headers = memory.table("<I12xQ8xQ16x", start + table, count)
        except Unreadable:
            return
        self._segments = {kind: (address, size) for kind, address, size in reversed(headers)}
        self.bias -= self._segments.get(_PT_LOAD, (0, 0))[0] & ~0xFFF

    @property
    def unwind_index(self) -> int | None:
        """The address of .eh_frame_hdr."""
        segment = self._segments.get(_PT_GNU_EH_FRAME)
        return segment and self.bias + segment[0]

    def symbol(self, address: int) -> str | None:
        """The function that holds the address. A merely nearby one would mislead."""
        offset = address - self.bias
        name = self._exported(offset) or function_at(self._memory.file_for(self.path), offset)
        return name and readable_name(name)

    def _exported(self, offset: int) -> str | None:
        try:
            names, symbols = self._symbols
            for name, info, _, value, size in _SYMBOL.iter_unpack(symbols):
                if value <= offset < value + size and info & 0xF == _STT_FUNC:
                    text = self._memory.read(names + name, 300).partition(b"\0")[0]
                    return text.decode("ascii", "replace")
        except Unreadable:
            pass
        return None

    def address_of(self, wanted: str) -> int | None:
        """The address of a function or a variable that the module exports."""
        names, symbols = self._symbols
        entries = [entry for entry in _SYMBOL.iter_unpack(symbols) if entry[2]]
        name = wanted.encode() + b"\0"
        text = self._memory.read(names, max((entry[0] for entry in entries), default=0) + len(name))
        for offset, _, _, value, _ in entries:
            if text.startswith(name, offset):
                return self.bias + int(value)
        return None

    @cached_property
    def _symbols(self) -> tuple[int, bytes]:
        start, size = self._segments.get(_PT_DYNAMIC, (0, 0))
        entries = self._memory.table("<qQ", self.bias + start, size // 16)
        # glibc relocates these entries in place, and musl does not.
        tables = {tag: at if at >= self.bias else at + self.bias for tag, at in entries if tag}
        if _DT_SYMTAB not in tables or _DT_STRTAB not in tables:
            raise Unreadable
        # The table's length is recorded nowhere. It ends where the next table begins.
        first = tables[_DT_SYMTAB]
        pointers = (at for tag, at in tables.items() if tag in _TABLE_TAGS and at > first)
        symbols = self._memory.read(first, min(pointers, default=first) - first)
        return tables[_DT_STRTAB], symbols[: len(symbols) - len(symbols) % _SYMBOL.size]


# HASH, STRTAB, RELA, JMPREL, GNU_HASH, VERSYM, VERDEF, VERNEED
_TABLE_TAGS = {4, 5, 7, 23, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE}
