"""A 64-bit ELF core file, as the memory and the threads of the process that left it.

Only the headers, the notes and the pages that are asked for are read. A core leaves out what
files hold, so code and unwind tables come from those of the files that have not changed.
"""

from __future__ import annotations

import os
import struct
import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from ortdoctor.system.binaries import open_regular
from ortdoctor.system.files import Files
from ortdoctor.system.linux.process.memory import LARGEST_READ, Memory, Region, Unreadable

if sys.platform == "win32":
    raise ImportError("not for Windows")

_MACHINES = {62: "x86_64", 183: "aarch64"}
_REGISTER_WORDS = {"x86_64": 27, "aarch64": 34}
_PT_LOAD, _PT_NOTE = 1, 4
_PF_X, _PF_W = 1, 2
_PN_XNUM = 0xFFFF  # the real count of segments is then in the first section's header
_NT_PRSTATUS, _NT_PRPSINFO, _NT_AUXV, _NT_SIGINFO, _NT_FILE = 1, 3, 6, 0x53494749, 0x46494C45
_AT_ENTRY, _AT_EXECFN, _AT_SYSINFO_EHDR = 9, 31, 33
_LARGEST_HEADERS = 128 << 20
_PAGE = 4096


class BadCore(Exception):
    """The message continues a sentence that starts with the core's path."""


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    start: int
    stored: int  # how many of its bytes the core holds
    size: int


class Thread(NamedTuple):
    tid: int
    signal: int
    words: tuple[int, ...]  # its registers


class _Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class Core(Memory):
    def __init__(self, stream: IO[bytes], files: Files) -> None:
        """Memory's own constructor is not called, since it opens a live process."""
        self._stream, self._files = stream, files
        self._size = stream.seek(0, os.SEEK_END)
        self._modules = {}
        self._unchanged: dict[str, bool] = {}
        self.threads: list[Thread] = []  # the one that got the signal comes first
        self.pid, self.first_word = 0, ""
        self.signal_code: int | None = None
        self.signal_field = 0  # the address of a fault, or in its low half the sender's pid
        self._auxiliary: dict[int, int] = {}
        self._mappings: list[_Mapping] = []
        try:
            segments = self._read_segments()
            for segment in segments:
                if segment.kind == _PT_NOTE:
                    self._read_notes(self._stored(segment.offset, segment.stored))
        except (struct.error, ValueError, OverflowError):
            raise BadCore("is damaged: its notes cannot be read") from None
        if not (self.threads and self._mappings):
            raise BadCore("lists no threads or no files, as the core of a Linux process does")
        self._segments = sorted((x for x in segments if x.kind == _PT_LOAD), key=lambda x: x.start)
        self._regions = sorted(self._all_regions())

    def close(self) -> None:
        """The stream is its caller's."""

    def _stored(self, offset: int, size: int) -> bytes:
        if offset + size > self._size:
            raise self._cut(offset + size)
        if size > _LARGEST_HEADERS:
            raise BadCore(f"is refused: its headers take more than {_LARGEST_HEADERS >> 20} MB")
        self._stream.seek(offset)
        return self._stream.read(size)

    def _cut(self, needed: int) -> BadCore:
        return BadCore(
            f"is cut short: it has {self._size:,} bytes of at least {needed:,}. "
            "A full disk does that, and so does a low `ulimit -c`"
        )

    def _read_segments(self) -> list[Segment]:
        header = self._stored(0, 64)
        machine, table, sections, count = struct.unpack_from("<18xH12xQQ8xH", header)
        if header[4:6] != b"\2\1" or machine not in _MACHINES:
            raise BadCore("is not of an x86-64 or aarch64 process, and only those are read")
        self.machine = _MACHINES[machine]
        if count == _PN_XNUM:
            (count,) = struct.unpack("<44xI", self._stored(sections, 48))
        rows = struct.iter_unpack("<IIQQ8xQQ8x", self._stored(table, count * 56))
        segments = [Segment(*row) for row in rows]
        end = max((each.offset + each.stored for each in segments if each.stored), default=0)
        if end > self._size:
            raise self._cut(end)
        return segments

    def _read_notes(self, data: bytes) -> None:
        at = 0
        while at < len(data):
            name_size, size, kind = struct.unpack_from("<III", data, at)
            start = at + 12 + (name_size + 3 & ~3)
            if data[at + 12 : at + 17] == b"CORE\0":
                self._take_note(kind, data[start : start + size])
            at = start + (size + 3 & ~3)

    def _take_note(self, kind: int, note: bytes) -> None:
        if kind == _NT_PRSTATUS:
            layout = f"<12xh18xi76x{_REGISTER_WORDS[self.machine]}Q"
            signal, tid, *words = struct.unpack_from(layout, note)
            self.threads.append(Thread(tid, signal, tuple(words)))
        elif kind == _NT_PRPSINFO:
            self.pid, arguments = struct.unpack_from("<24xi28x80s", note)
            self.first_word = os.fsdecode(arguments.partition(b"\0")[0].partition(b" ")[0])
        elif kind == _NT_SIGINFO and self.signal_code is None:
            self.signal_code, self.signal_field = struct.unpack_from("<8xi4xQ", note)
        elif kind == _NT_AUXV:
            self._auxiliary = dict(struct.iter_unpack("<QQ", note))
        elif kind == _NT_FILE:
            count, page = struct.unpack_from("<QQ", note)
            rows = struct.iter_unpack("<QQQ", note[16 : 16 + 24 * count])
            names = os.fsdecode(note[16 + 24 * count :]).split("\0")
            for (start, end, pages), name in zip(rows, names, strict=False):
                path = name.removesuffix(" (deleted)")
                self._mappings.append(_Mapping(start, end, pages * page, path))
            self._mappings.sort()

    def _all_regions(self) -> Iterator[Region]:
        starts: dict[str, int] = {}
        for start, end, offset, path in self._mappings:
            if offset == 0:
                starts[path] = start
            segment = self._segment(start)
            # gdb writes no segment for what a file holds, so the file's name has to tell.
            is_code = bool(segment.flags & _PF_X) if segment else not path.startswith("/dev/")
            yield Region(start, end, is_code, path, starts.get(path, start))
        mapped = {each.start for each in self._mappings}
        for each in self._segments:
            if each.start not in mapped:
                path = "[vdso]" if each.start == self._auxiliary.get(_AT_SYSINFO_EHDR) else ""
                is_code = bool(each.flags & _PF_X)
                yield Region(each.start, each.start + each.size, is_code, path, each.start)

    def _segment(self, address: int) -> Segment | None:
        index = bisect_right(self._segments, address, key=lambda each: each.start) - 1
        segment = self._segments[index] if index >= 0 else None
        return segment if segment and address < segment.start + segment.size else None

    def read(self, address: int, size: int) -> bytes:
        data, size = b"", min(size, LARGEST_READ)
        while len(data) < size:
            at, left = address + len(data), size - len(data)
            piece = self.dumped(at, left) or self._from_file(at, left)
            if not piece:
                break
            data += piece
        if size and not data:
            raise Unreadable
        return data

    def dumped(self, address: int, size: int) -> bytes:
        """What the core itself holds there, up to the end of one segment."""
        segment = self._segment(address)
        if segment is None or address >= segment.start + segment.stored:
            return b""
        self._stream.seek(segment.offset + address - segment.start)
        return self._stream.read(min(size, segment.start + segment.stored - address))

    def _from_file(self, address: int, size: int) -> bytes:
        index = bisect_right(self._mappings, address, key=lambda each: each.start) - 1
        mapping = self._mappings[index]
        if mapping.start <= address < mapping.end and (path := self.file_for(mapping.path)):
            with suppress(OSError, OverflowError, ValueError), open_regular(path) as file:
                file.seek(mapping.offset + address - mapping.start)
                return file.read(min(size, mapping.end - address))
        return b""

    def file_for(self, path: str) -> str:
        if path not in self._unchanged:
            self._unchanged[path] = self._files.is_file(path) and self._is_as_dumped(path)
        return self._files.host_path(path) if self._unchanged[path] else ""

    def _is_as_dumped(self, path: str) -> bool:
        """A core keeps each library's first page, which has its build ID and its layout."""
        first = next((x for x in self._mappings if x.path == path and x.offset == 0), None)
        segment = self._segment(first.start) if first else None
        if first is None or segment is None or segment.flags & _PF_W:
            return True
        page = self.dumped(first.start, _PAGE)
        return page.startswith(self._files.read_bytes(path, len(page)) or b"\1") or not page

    def libraries(self) -> list[str]:
        """The files that hold code, the program among them."""
        starts = self.mapped_files()
        is_elf = {path: self.dumped(at, 4) in (b"\x7fELF", b"") for path, at in starts.items()}
        is_named = {path: ".so" in path or self.dumped(at, 4) for path, at in starts.items()}
        found = (path for path in starts if is_elf[path] and is_named[path])
        return [path for path in dict.fromkeys((self.program, *found)) if path.startswith("/")]

    def is_reserved(self, address: int) -> bool:
        """Whether the process had mapped it, with no right to read, write or execute."""
        segment = self._segment(address)
        return segment is not None and segment.flags == 0

    @property
    def program(self) -> str:
        region = self.region(self._auxiliary.get(_AT_ENTRY, 0))
        return region.path if region else self._mappings[0].path

    def first_strings(self) -> list[str]:
        """The arguments and variables that it started with, and last the path that was executed."""
        end = self._auxiliary.get(_AT_EXECFN, 0)
        region = self.region(end)
        if region is None:
            return []
        start = max(region.start, end - (1 << 20))
        before = self.dumped(start, end - start).rpartition(b"\0\0")[2]
        return os.fsdecode(before + self.dumped(end, _PAGE).partition(b"\0")[0]).split("\0")
