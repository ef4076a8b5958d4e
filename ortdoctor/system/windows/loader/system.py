"""The Windows that a process would run on: its folders, known DLLs and API sets."""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Mapping

from ortdoctor.facts.catalog.windows_dlls import KNOWN_DLLS
from ortdoctor.support.record import record
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.binaries.pe import pe_section
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.files import DriveFiles

# A 32-bit doctor sees the 64-bit System32 only as Sysnative.
_SYSTEM_FOLDERS = ("System32", "SysWOW64", "Sysnative", "SysArm32")


@record
class WindowsSystem:
    windows: str
    system: str  # System32, or what stands for it in a process of another machine
    known_dlls: frozenset[str]
    # The host DLL of each API set, by the set's name less its last number; None if unreadable.
    api_sets: Mapping[str, str] | None
    safe_search: bool = True  # SafeDllSearchMode

    def redirect(self, path: str) -> str:
        """WOW64's file system redirection."""
        system32 = os.path.join(self.windows, "System32")
        if (path + os.sep).lower().startswith((system32 + os.sep).lower()):
            return self.system + path[len(system32) :]
        return path


def has_drives(files: Files) -> bool:
    """Whether paths are spelt as on Windows."""
    return isinstance(files, DriveFiles) or is_running_system(files)


def is_running_system(files: Files) -> bool:
    return sys.platform == "win32" and files.root is None


def find_system(files: Files, machine: str | None) -> WindowsSystem | None:
    """None without a drive, and where its Windows cannot run a process of this machine."""
    if not has_drives(files):
        return None
    if sys.platform == "win32" and is_running_system(files):
        from ortdoctor.system.windows.loader.registry import loader_settings

        windows, known_dlls, safe_search = loader_settings()
    else:
        windows, known_dlls, safe_search = files.realpath(r"C:\Windows"), KNOWN_DLLS, True
    for name in _SYSTEM_FOLDERS:
        folder = os.path.join(windows, name)
        own = files.binary(os.path.join(folder, "kernel32.dll")).machine
        if own is not None and (machine is None or system_dll_fits(own, machine)):
            api_sets = _api_sets(files, os.path.join(windows, "System32", "apisetschema.dll"))
            return WindowsSystem(windows, files.realpath(folder), known_dlls, api_sets, safe_search)
    return None


def system_dll_fits(dll_machine: str | None, process_machine: str | None) -> bool:
    # On Arm, the DLLs in System32 hold code for x86-64 processes too.
    return dll_machine == process_machine or (dll_machine, process_machine) == ("aarch64", "x86-64")


def _api_sets(files: Files, schema: str) -> dict[str, str] | None:
    """Reads version 6 of the schema, which Windows 10 and 11 have."""
    try:
        with open_regular(files.host_path(schema)) as stream:
            start, size = pe_section(stream, ".apiset") or (0, 0)
            stream.seek(start)
            data = stream.read(min(size, 1 << 22))
        version, _, _, count, first = struct.unpack_from("<5I", data)
        if version != 6:
            return None
        hosts = {}
        for entry in range(first, first + 24 * count, 24):
            _, name_at, _, name_size, values_at, values = struct.unpack_from("<6I", data, entry)
            host_at, host_size = (
                struct.unpack_from("<2I", data, values_at + 12) if values else (0, 0)
            )
            hosts[_wide(data, name_at, name_size)] = _wide(data, host_at, host_size)
        return hosts
    except (OSError, struct.error):
        return None


def _wide(data: bytes, start: int, size: int) -> str:
    return data[start : start + min(size, 520)].decode("utf-16-le", "replace").lower()
