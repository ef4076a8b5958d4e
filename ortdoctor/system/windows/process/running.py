"""Reads processes that we did not start, with rights that can change nothing in them."""

from __future__ import annotations

import ctypes
import sys
from ctypes import Structure, byref, c_size_t, c_void_p, c_wchar, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LONG
from typing import NamedTuple

from ortdoctor.system.windows.process import api

if sys.platform != "win32":
    raise ImportError("for Windows only")

_QUERY_AND_READ = 0x400 | 0x10
_ALL_PROCESSES = 2
_OF_ANY_BITNESS = 3
_MOST_MODULES = 4096

_open = api.bind("kernel32.dll", "OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_snapshot = api.bind("kernel32.dll", "CreateToolhelp32Snapshot", HANDLE, DWORD, DWORD)
_first = api.bind("kernel32.dll", "Process32FirstW", BOOL, HANDLE, c_void_p)
_next = api.bind("kernel32.dll", "Process32NextW", BOOL, HANDLE, c_void_p)
_affinity = api.bind("kernel32.dll", "GetProcessAffinityMask", BOOL, HANDLE, c_void_p, c_void_p)
_modules = api.bind(
    "kernel32.dll", "K32EnumProcessModulesEx", BOOL, HANDLE, c_void_p, DWORD, c_void_p, DWORD
)
_module_path = api.bind(
    "kernel32.dll", "K32GetModuleFileNameExW", DWORD, HANDLE, c_void_p, c_void_p, DWORD
)


class _ProcessEntry(Structure):
    _fields_ = (
        ("size", DWORD),
        ("usage", DWORD),
        ("pid", DWORD),
        ("heap", c_size_t),
        ("module", DWORD),
        ("threads", DWORD),
        ("parent", DWORD),
        ("priority", LONG),
        ("flags", DWORD),
        ("name", c_wchar * 260),
    )


class Listed(NamedTuple):
    parent: int
    threads: int


class Read(NamedTuple):
    modules: tuple[str, ...]  # the program comes first
    variables: dict[str, str] | None
    folder: str | None
    cpus: int | None


def all_processes() -> dict[int, Listed]:
    snapshot, entry = _snapshot(_ALL_PROCESSES, 0), _ProcessEntry(sizeof(_ProcessEntry))
    found, has_one = {}, _first(snapshot, byref(entry))
    while has_one:
        found[entry.pid] = Listed(entry.parent, entry.threads)
        has_one = _next(snapshot, byref(entry))
    api.close_handle(snapshot)
    return found


def read_process(pid: int) -> Read:
    """Raises OSError where it has gone, or is not ours."""
    process = _open(_QUERY_AND_READ, False, pid)
    if not process:
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        bases, size = (c_void_p * _MOST_MODULES)(), DWORD()
        if not _modules(process, bases, sizeof(bases), byref(size), _OF_ANY_BITNESS):
            raise ctypes.WinError(ctypes.get_last_error())
        text = ctypes.create_unicode_buffer(32768)
        used = bases[: size.value // sizeof(c_void_p)]
        paths = tuple(text.value for base in used if _module_path(process, base, text, len(text)))
        if not paths:
            raise OSError(0, "it lists no modules")
        own, system = c_size_t(), c_size_t()
        _affinity(process, byref(own), byref(system))
        variables, folder = api.read_environment(process), api.read_working_folder(process)
        return Read(paths, variables, folder, own.value.bit_count() or None)
    finally:
        api.close_handle(process)
