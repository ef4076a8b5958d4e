"""An ELF file as a loader sees it: through its program headers, with every read bounded.

pyelftools supplies the record layouts. Its ELFFile is not used: importing it brings in the DWARF
reader, and it needs section headers, which a working library may have lost.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, BinaryIO

from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from ortdoctor.system.binaries import ELF_MAGIC

_MOST_RECORDS = 8192  # of one kind; real files have a few hundred at most
_LONGEST_STRING = 1 << 20
_MOST_STRING_BYTES = 16 << 20  # of one file, however its names overlap
_LARGEST_TABLE = 256 << 20


class DamagedElf(Exception):
    """The message says what is wrong with the file."""


@cache
def _layouts(little_endian: bool, bits: int) -> Any:
    structs = ELFStructs(little_endian, bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class ElfImage:
    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream = stream
        self._string_bytes = 0
        self.size = size
        identity = self.read(0, 16)
        if identity[:4] != ELF_MAGIC or identity[4] not in (1, 2) or identity[5] not in (1, 2):
            raise DamagedElf("its ELF header is invalid")
        self.bits = 32 * identity[4]
        self.byte_order = "<" if identity[5] == 1 else ">"
        self.layouts = _layouts(identity[5] == 1, self.bits)
        self.header = self.record(self.layouts.Elf_Ehdr, 0)

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size:
            raise DamagedElf(f"cut short: {self.size} bytes of at least {offset + length}")
        if not 0 <= length <= _LARGEST_TABLE:
            raise DamagedElf("one of its tables has an impossible size")
        self._stream.seek(offset)
        data = self._stream.read(length)
        if len(data) < length:
            raise DamagedElf("cut short while it was being read")
        return data

    def record(self, layout: Any, offset: int) -> Any:
        try:
            return layout.parse(self.read(offset, _size_of(layout)))
        except ConstructError as error:
            raise DamagedElf("its ELF header is invalid") from error

    def records(self, layout: Any, offset: int, count: int) -> Iterator[Any]:
        step = _size_of(layout)
        for index in range(min(count, _MOST_RECORDS)):
            yield self.record(layout, offset + index * step)

    def chain(self, layout: Any, offset: int, next_field: str) -> Iterator[tuple[int, Any]]:
        """The records of a linked list, each with its offset."""
        for _ in range(_MOST_RECORDS):
            record = self.record(layout, offset)
            yield offset, record
            if not record[next_field]:
                return
            offset += record[next_field]
        raise DamagedElf("its symbol versions never end")

    @cached_property
    def _segments(self) -> list[Any]:
        layout = self.layouts.Elf_Phdr
        if self.header.e_phentsize != _size_of(layout):
            raise DamagedElf("its program headers are invalid")
        return list(self.records(layout, self.header.e_phoff, self.header.e_phnum))

    def segments(self, kind: str) -> list[Any]:
        return [segment for segment in self._segments if segment.p_type == kind]

    @cached_property
    def _tags(self) -> dict[str, list[int]]:
        layout = self.layouts.Elf_Dyn
        tags: dict[str, list[int]] = {}
        for segment in self.segments("PT_DYNAMIC")[-1:]:
            if segment.p_filesz:
                count = segment.p_filesz // _size_of(layout)
                for tag in self.records(layout, self.offset_of(segment.p_vaddr), count):
                    if tag.d_tag == "DT_NULL":
                        break
                    tags.setdefault(tag.d_tag, []).append(tag.d_val)
        return tags

    def tags(self, name: str) -> list[int]:
        return self._tags.get(name, [])

    def tag(self, name: str) -> int | None:
        """If a tag is repeated, the loader keeps the last."""
        values = self.tags(name)
        return values[-1] if values else None

    def table(self, name: str) -> int | None:
        """Where in the file the table that a dynamic tag points to begins."""
        address = self.tag(name)
        return None if address is None else self.offset_of(address)

    def offset_of(self, address: int) -> int:
        for segment in self.segments("PT_LOAD"):
            if 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(address - segment.p_vaddr + segment.p_offset)
        raise DamagedElf("its dynamic section points outside the file")

    @cached_property
    def strings(self) -> int:
        """Where the dynamic string table begins."""
        offset = self.table("DT_STRTAB")
        if offset is None:
            raise DamagedElf("it has no string table")
        return offset

    def string(self, index: int) -> str:
        return self.string_at(self.strings + index)

    def string_at(self, offset: int) -> str:
        for length in (128, 4096, _LONGEST_STRING):
            data = self.read(offset, max(1, min(length, self.size - offset)))
            text, end, _ = data.partition(b"\0")
            if end:
                # Short names count too, which bounds lists that are nested in one another.
                self._string_bytes += len(text) + 512
                if self._string_bytes > _MOST_STRING_BYTES:
                    break
                return os.fsdecode(text) if os.name == "posix" else text.decode(errors="replace")
        raise DamagedElf("its string table is invalid")

    def versions_needed(self) -> Iterator[tuple[str, str, Any]]:
        """The library, the version's name, and its record."""
        start = self.table("DT_VERNEED")
        if start is None:
            return
        for offset, need in self.chain(self.layouts.Elf_Verneed, start, "vn_next"):
            library = self.string(need.vn_file)
            for _, entry in self.chain(self.layouts.Elf_Vernaux, offset + need.vn_aux, "vna_next"):
                yield library, self.string(entry.vna_name), entry

    def versions_defined(self) -> Iterator[tuple[str, int]]:
        """The name and index of each version, without the first, which only names the file."""
        start = self.table("DT_VERDEF")
        if start is None:
            return
        for offset, entry in self.chain(self.layouts.Elf_Verdef, start, "vd_next"):
            if not entry.vd_flags & 1:  # VER_FLG_BASE
                name = self.record(self.layouts.Elf_Verdaux, offset + entry.vd_aux).vda_name
                yield self.string(name), entry.vd_ndx


@cache
def _size_of(layout: Any) -> int:
    return int(layout.sizeof())
