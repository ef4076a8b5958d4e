"""Tells whether the buffer that a program lent to a tensor can hold that tensor's numbers.

ORT takes the program's word for both its size and its type. No value is kept.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

from ortdoctor.collect.program.calls.call import Call
from ortdoctor.collect.program.calls.freed_memory import Buffer

_PAGE = 4096
_IN_USE, _MAPPED, _FLAGS = 1, 2, 7  # in the low bits of the size of one of glibc's blocks
_BLOCKS_FOLLOWED = 3
_SAMPLE = 256  # numbers
_HUGE, _TINY, _SUBNORMAL = 1e20, 1e-20, 1.17e-38
_FEWEST_ODD = 8  # different values, since a mask or a limit repeats a few


def is_unreadable(address: int, size: int, call: Call) -> bool:
    return not (call.process.read(address, 1) and call.process.read(address + size - 1, 1))


def allocated_size(buffer: Buffer, call: Call) -> int | None:
    """What glibc's malloc gave, if the buffer starts one of its blocks (malloc/malloc.c)."""
    address, header = buffer.address, buffer.words[0]
    if call.process.pointer_size != 8 or call.process.has_wide_paths or address % 16:
        return None
    size = header & ~_FLAGS
    if header & _MAPPED:
        is_whole_pages = address % _PAGE == 16 and size % _PAGE == 0 < size
        return size - 16 if is_whole_pages and call.pointer(address - 16) == 0 else None
    if not (_is_size(header) and call.pointer(address + size - 8) & _IN_USE):
        return None
    end = address - 16 + size
    for _ in range(_BLOCKS_FOLLOWED):
        following = call.pointer(end + 8)
        if not _is_size(following):
            return None
        end += following & ~_FLAGS
        if end % _PAGE == 0:  # the heap may end here
            break
    return size - 8


def _is_size(header: int) -> bool:
    return 32 <= header < 1 << 32 and not header & (8 | _MAPPED)


def holds_addresses(address: int, size: int, call: Call) -> bool:
    """As a vector of vectors does. No pair of ordinary floats looks like such an address."""
    words = call.numbers(address, min(size // 8, 3), 8)
    is_address = (1 << 32 <= word < 1 << 47 and call.process.read(word, 1) for word in words)
    return len(words) > 1 and all(is_address)


def likely_other_type(address: int, size: int, call: Call) -> str | None:
    """What a buffer of float32 seems to hold instead, going by how its values are spread."""
    data = call.process.read(address, min(size, 4 * _SAMPLE))
    data = data[: len(data) // 8 * 8]
    floats = _magnitudes(data, "<f")
    if len(set(floats)) > _FEWEST_ODD and all(each < _SUBNORMAL for each in floats):
        return "integers"
    huge = {each for each in floats if each > _HUGE}
    tiny = {each for each in floats if 0 < each < _TINY}
    if min(len(huge), len(tiny)) < _FEWEST_ODD:
        return None
    if _are_ordinary(_magnitudes(data, ">f")):
        return "big-endian floats"
    if _are_ordinary(_magnitudes(data, "<d")):
        return "doubles"
    return "bytes of another type, or memory that was never set"


def _magnitudes(data: bytes, layout: str) -> list[float]:
    return [abs(number) for (number,) in struct.iter_unpack(layout, data)]


def _are_ordinary(magnitudes: Sequence[float]) -> bool:
    return all(each == 0 or _TINY < each < _HUGE for each in magnitudes)
