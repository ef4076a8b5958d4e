"""The functions that a 64-bit little-endian ELF file names, whether or not it exports them.

Symbols are unpacked with `struct`, since a program may have hundreds of thousands.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from ortdoctor.system.binaries import open_regular

Table = Literal["all", "exported"]
_SECTION_TYPES = {"all": 2, "exported": 11}  # SHT_SYMTAB and SHT_DYNSYM
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
_SYMBOL = struct.Struct("<IBxHQQ")  # name, binding and type, section, address, size
_STT_FUNC = 2  # below it are variables, and symbols with no type
_LARGEST_TABLE = 256 << 20


def function_at(path: str, address: int) -> str | None:
    """The function that holds the address. A merely nearby one would mislead."""
    for symbols, names in _tables(path, ("all", "exported")):
        for name, info, section, start, size in _SYMBOL.iter_unpack(symbols):
            if start <= address < start + size and section and info & 0xF == _STT_FUNC:
                return _text(names, name)
    return None


def symbols_starting(path: str, prefix: str, table: Table) -> dict[str, int]:
    """The addresses of the functions and variables whose names begin so. An import has 0."""
    found, wanted = {}, prefix.encode()
    for symbols, names in _tables(path, (table,)):
        if wanted in names:
            for name, info, section, start, _ in _SYMBOL.iter_unpack(symbols):
                if names.startswith(wanted, name) and info & 0xF <= _STT_FUNC:
                    found[_text(names, name)] = start if section else 0
    return found


def _text(names: bytes, start: int) -> str:
    return names[start : start + 2000].partition(b"\0")[0].decode(errors="replace")


def _tables(path: str, tables: tuple[Table, ...]) -> Iterator[tuple[bytes, bytes]]:
    """The symbols and the names of each. Nothing for a file that cannot be read."""
    errors = OSError, IndexError, ValueError, OverflowError, struct.error
    with suppress(*errors), open_regular(path) as stream:

        def read(offset: int, size: int) -> bytes:
            stream.seek(offset)
            return stream.read(min(size, _LARGEST_TABLE))

        magic, start, count = struct.unpack("<6s34xQ12xH2x", read(0, 64))
        if magic != b"\x7fELF\2\1":
            return
        sections = list(_SECTION.iter_unpack(read(start, count * _SECTION.size)))
        for table in tables:
            for kind, offset, size, link in sections:
                if kind == _SECTION_TYPES[table]:
                    symbols = read(offset, size)
                    whole = len(symbols) - len(symbols) % _SYMBOL.size
                    yield symbols[:whole], read(*sections[link][1:3])
