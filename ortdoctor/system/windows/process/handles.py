"""What lies behind the doctor's own standard streams."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import wintypes

if sys.platform != "win32":
    raise ImportError("for Windows only")

import msvcrt

_GENERIC_READ, _SHARE_ALL = 0x80000000, 0x7


def reopen_for_reading(descriptor: int) -> int:
    reopen = ctypes.WinDLL("kernel32", use_last_error=True).ReOpenFile
    reopen.argtypes = (wintypes.HANDLE, wintypes.DWORD, wintypes.DWORD, wintypes.DWORD)
    reopen.restype = ctypes.c_ssize_t
    handle = reopen(msvcrt.get_osfhandle(descriptor), _GENERIC_READ, _SHARE_ALL, 0)
    if handle == -1:
        raise ctypes.WinError(ctypes.get_last_error())
    return msvcrt.open_osfhandle(handle, os.O_RDONLY)


def are_same(first: int, second: int) -> bool:
    """Raises OSError if that cannot be told, as before Windows 10."""
    compare = getattr(ctypes.WinDLL("kernelbase"), "CompareObjectHandles", None)
    if compare is None:
        raise OSError("handles cannot be compared")
    compare.argtypes = (wintypes.HANDLE, wintypes.HANDLE)
    return bool(compare(msvcrt.get_osfhandle(first), msvcrt.get_osfhandle(second)))
