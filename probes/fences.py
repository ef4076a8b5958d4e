"""Memory with nothing usable on either side, so that a stray read or write always faults."""

from __future__ import annotations

import ctypes
import mmap
import sys
from ctypes import c_int, c_long, c_size_t, c_ulong, c_void_p
from typing import Any

_ALIGNMENT = 64  # ORT's own; some kernels read this far past the end on purpose
# Address space alone is set aside. A limit on it, or a 32-bit process, allows only the narrow one.
_WIDTHS = (1 << 32, 1 << 20)
_MEM_COMMIT, _MEM_RESERVE, _MEM_RELEASE = 0x1000, 0x2000, 0x8000
_PAGE_NOACCESS, _PAGE_READWRITE = 1, 4


class Fenced:
    """A copy of some bytes, at `address`, until `close` is called."""

    def __init__(self, data: bytes) -> None:
        used = _rounded(len(data), _ALIGNMENT) + _ALIGNMENT
        usable = _rounded(used, mmap.PAGESIZE)
        for width in _WIDTHS:
            self._size = usable + 2 * width
            self._start = _reserve(self._size) if self._size < sys.maxsize else None
            if self._start:
                break
        if not self._start or not _make_usable(self._start + width, usable):
            raise MemoryError("no room for a fenced tensor")
        self.address = self._start + width + usable - used
        ctypes.memmove(self.address, data, len(data))
        self.buffer = (ctypes.c_char * len(data)).from_address(self.address)

    def close(self) -> None:
        if sys.platform == "win32":
            _call("VirtualFree", c_int, c_void_p(self._start), c_size_t(0), c_ulong(_MEM_RELEASE))
        else:
            _call("munmap", c_int, c_void_p(self._start), c_size_t(self._size))


def _rounded(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _reserve(size: int) -> int | None:
    address: int | None
    if sys.platform == "win32":
        address = _call(
            "VirtualAlloc", c_void_p, None, c_size_t(size), _MEM_RESERVE, _PAGE_NOACCESS
        )
    else:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        address = _call("mmap", c_void_p, None, c_size_t(size), 0, flags, -1, c_long(0))
    return None if address == c_void_p(-1).value else address


def _make_usable(address: int, size: int) -> bool:
    place = c_void_p(address), c_size_t(size)
    if sys.platform == "win32":
        failed = not _call("VirtualAlloc", c_void_p, *place, _MEM_COMMIT, _PAGE_READWRITE)
    else:
        failed = _call("mprotect", c_int, *place, mmap.PROT_READ | mmap.PROT_WRITE)
    return not failed


def _call(name: str, result: Any, *arguments: Any) -> Any:
    if sys.platform == "win32":
        function = ctypes.WinDLL("kernel32")[name]
    else:
        function = ctypes.CDLL(None)[name]
    function.restype = result
    return function(*arguments)
