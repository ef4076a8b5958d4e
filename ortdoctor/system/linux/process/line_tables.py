"""From an offset in CPython's bytecode to a line of source, in the three formats that it has had.

They are described in CPython's Objects/lnotab_notes.txt and Objects/locations.md.
"""

from __future__ import annotations

import struct

_NO_LINE = -128
_NO_LOCATION, _LONG_FORM, _NO_COLUMN, _ONE_LINE = 15, 14, 13, 10


def line_at(minor: int, table: bytes, first_line: int, offset: int) -> int | None:
    if minor >= 11:
        return _in_locations(table, first_line, offset)
    line, end = first_line, 0
    for length, step in struct.iter_unpack("Bb", table[: len(table) & ~1]):
        end += length
        if minor < 10 and end > offset:
            break
        if minor < 10 or step != _NO_LINE:
            line += step
        if minor == 10 and end > offset:
            return None if step == _NO_LINE else line
    return line


def _in_locations(table: bytes, line: int, offset: int) -> int | None:
    end = 0
    for index, byte in enumerate(table):
        if not byte & 0x80:  # only the first byte of an entry has that bit
            continue
        form = byte >> 3 & 15
        if form in (_NO_COLUMN, _LONG_FORM):
            line += _signed_number(table[index + 1 : index + 7])
        elif _ONE_LINE <= form < _NO_COLUMN:
            line += form - _ONE_LINE
        end += 2 * ((byte & 7) + 1)
        if end > offset:
            return None if form == _NO_LOCATION else line
    return None


def _signed_number(data: bytes) -> int:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 0x3F) << 6 * index
        if not byte & 0x40:
            break
    return -(value >> 1) if value & 1 else value >> 1
