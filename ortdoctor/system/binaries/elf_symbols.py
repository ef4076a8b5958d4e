"""The dynamic symbol table, found as the loader finds it: through the hash table.

Symbols are unpacked with `struct`, since a CUDA library has tens of thousands.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ortdoctor.system.binaries.elf_image import DamagedElf, ElfImage

_STB_LOCAL, _STB_WEAK, _STB_GNU_UNIQUE = 0, 2, 10
_LONGEST_CHAIN = 1 << 16
_MOST_SYMBOLS = 1 << 21
_MOST_NAME_BYTES = 256 << 20


class Symbol(NamedTuple):
    name: str
    version: str | None = None
    library: str | None = None  # of a versioned import: the file that must define it
    weak: bool = False
    unique: bool = False  # a process has one of that name, however its modules were loaded


class SymbolTable:
    def __init__(self, image: ElfImage) -> None:
        self._image = image
        start = image.table("DT_SYMTAB")
        if start is None:
            raise DamagedElf("it has no symbol table")
        self._start = start
        # Of each entry: the name, the binding and type, and the section.
        self._entry = struct.Struct(
            image.byte_order + ("IBxH16x" if image.bits == 64 else "I8xBxH")
        )

    def symbols(self, *, defined: bool) -> tuple[Symbol, ...]:
        image = self._image
        count = self._count()
        if count > _MOST_SYMBOLS:
            raise DamagedElf("its hash table is invalid")
        entries = self._entry.iter_unpack(image.read(self._start, count * self._entry.size))
        names = image.read(image.strings, image.tag("DT_STRSZ") or 0)
        versions: dict[int, tuple[str | None, str | None]] = {
            record.vna_other & 0x7FFF: (name, library)
            for library, name, record in image.versions_needed()
        }
        versions.update((index, (name, None)) for name, index in image.versions_defined())
        table = image.table("DT_VERSYM")
        indexes = (1,) * count if table is None else self._numbers(table, count, "H")
        found = []
        allowance = _MOST_NAME_BYTES
        for (start, info, section), index in zip(entries, indexes, strict=True):
            if start and info >> 4 != _STB_LOCAL and bool(section) == defined:
                end = names.find(b"\0", start)
                allowance -= end - start
                if end < 0 or allowance < 0:
                    raise DamagedElf("its string table is invalid")
                name = names[start:end].decode(errors="replace")
                version, library = versions.get(index & 0x7FFF, (None, None))
                weak, unique = info >> 4 == _STB_WEAK, info >> 4 == _STB_GNU_UNIQUE
                found.append(Symbol(name, version, library, weak, unique))
        return tuple(found)

    def defines(self, name: str) -> bool:
        for index in self._candidates(name.encode(errors="replace")):
            entry = self._image.read(self._start + index * self._entry.size, self._entry.size)
            start, info, section = self._entry.unpack(entry)
            if section and info >> 4 != _STB_LOCAL and self._image.string(start) == name:
                return True
        return False

    def _numbers(self, offset: int, count: int, kind: str = "I") -> tuple[int, ...]:
        if count > _MOST_SYMBOLS:
            raise DamagedElf("its hash table is invalid")
        data = self._image.read(offset, count * struct.calcsize(kind))
        return struct.unpack(f"{self._image.byte_order}{count}{kind}", data)

    def _gnu_table(self) -> tuple[int, int, int] | None:
        """Where the buckets are, how many, and the first symbol that is hashed."""
        table = self._image.table("DT_GNU_HASH")
        if table is None:
            return None
        buckets, first, bloom_words, _ = self._numbers(table, 4)
        return table + 16 + bloom_words * self._image.bits // 8, buckets, first

    def _gnu_chain(self, table: tuple[int, int, int], start: int) -> Iterator[tuple[int, int]]:
        """The index and hash of each symbol, from `start` to the end of its bucket."""
        offset, buckets, first = table
        if start < max(first, 1):
            return
        for index in range(start, start + _LONGEST_CHAIN):
            (code,) = self._numbers(offset + 4 * (buckets + index - first), 1)
            yield index, code
            if code & 1:
                return

    def _count(self) -> int:
        plain = self._image.table("DT_HASH")
        if plain is not None:
            return self._numbers(plain, 2)[1]
        table = self._gnu_table()
        if table is None:
            return 0
        offset, buckets, first = table
        last = max(self._numbers(offset, buckets), default=0)
        if last:
            return 1 + max((index for index, _ in self._gnu_chain(table, last)), default=0)
        # With nothing exported the hash table is a placeholder, and counts no imports.
        return max(first, self._room() // self._entry.size)

    def _room(self) -> int:
        """The bytes up to the next table."""
        others = ("DT_STRTAB", "DT_VERSYM", "DT_VERDEF", "DT_VERNEED", "DT_GNU_HASH")
        starts = (self._image.table(tag) or 0 for tag in others)
        return min((start - self._start for start in starts if start > self._start), default=0)

    def _candidates(self, name: bytes) -> Iterator[int]:
        table = self._gnu_table()
        if table is not None:
            offset, buckets, _ = table
            if buckets:
                wanted = _gnu_hash(name)
                (start,) = self._numbers(offset + 4 * (wanted % buckets), 1)
                chain = self._gnu_chain(table, start)
                yield from (index for index, code in chain if code | 1 == wanted | 1)
            return
        plain = self._image.table("DT_HASH")
        buckets = 0 if plain is None else self._numbers(plain, 1)[0]
        if plain is not None and buckets:
            (index,) = self._numbers(plain + 8 + 4 * (_sysv_hash(name) % buckets), 1)
            for _ in range(_LONGEST_CHAIN):
                if not index:
                    return
                yield index
                (index,) = self._numbers(plain + 8 + 4 * (buckets + index), 1)


def _gnu_hash(name: bytes) -> int:
    code = 5381
    for byte in name:
        code = (code * 33 + byte) & 0xFFFFFFFF
    return code


def _sysv_hash(name: bytes) -> int:
    code = 0
    for byte in name:
        code = ((code << 4) + byte) & 0xFFFFFFFF
        code = (code ^ ((code & 0xF0000000) >> 24)) & 0x0FFFFFFF
    return code
