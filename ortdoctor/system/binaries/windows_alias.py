"""App execution aliases, such as the Microsoft Store's python.exe: they start, and do not open."""

from __future__ import annotations

import errno
import os
import sys

_TAG = 0x8000001B  # IO_REPARSE_TAG_APPEXECLINK
_OPEN_EXISTING, _OPEN_REPARSE_POINT, _SHARE_ALL = 3, 0x200000, 7
_GET_REPARSE_POINT, _LARGEST_REPARSE_DATA = 0x900A8, 16384


def is_alias(status: os.stat_result) -> bool:
    return getattr(status, "st_reparse_tag", 0) == _TAG


def alias_target(path: str) -> str:
    """The program that it starts. Raises OSError if there is none."""
    return target_in(_reparse_data(path))


def target_in(data: bytes) -> str:
    """After the header and a version come a package's name, an app's, and the program's path."""
    texts = data[12:].decode("utf-16-le", "replace").split("\0")
    if int.from_bytes(data[:4], "little") != _TAG or len(texts) < 4:
        raise OSError(errno.EINVAL, "an app execution alias that cannot be read")
    if texts[2].lower().endswith("redirector.exe"):
        raise OSError(errno.ENOENT, "it only opens the Microsoft Store")
    return texts[2]


def _reparse_data(path: str) -> bytes:
    data = b""
    if sys.platform == "win32":
        import ctypes

        # _winapi.CreateFile would spoil a user's accented name, in older Pythons.
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.CreateFileW.restype = ctypes.c_void_p
        how = (_SHARE_ALL, None, _OPEN_EXISTING, _OPEN_REPARSE_POINT, None)
        handle = ctypes.c_void_p(kernel32.CreateFileW(path, 0, *how))
        room, size = ctypes.create_string_buffer(_LARGEST_REPARSE_DATA), ctypes.c_uint32()
        arguments = (_GET_REPARSE_POINT, None, 0, room, len(room), ctypes.byref(size), None)
        if kernel32.DeviceIoControl(handle, *arguments):
            data = room.raw[: size.value]
        if handle.value != ctypes.c_void_p(-1).value:
            kernel32.CloseHandle(handle)
    return data
