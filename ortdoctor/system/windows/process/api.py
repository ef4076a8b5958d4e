"""The parts of Win32 that supervising a child needs."""

from __future__ import annotations

import ctypes
import sys
from ctypes import Structure, Union, c_size_t, c_uint64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, WORD
from typing import Any

if sys.platform != "win32":
    raise ImportError("for Windows only")

_SEARCH_SYSTEM32 = 0x800
_MOST_ENVIRONMENT = 1 << 17
_WORD = ctypes.sizeof(c_void_p)
_IMAGE_NAME_AT, _ENVIRONMENT_AT = (0x68, 0x80) if _WORD == 8 else (0x3C, 0x48)
_COMMIT_AND_RESERVE, _READ_WRITE, _EXECUTE_READ = 0x3000, 0x04, 0x20
_WOW64_INFORMATION = 26


def bind(dll: str, name: str, result: Any, *arguments: Any) -> Any:
    function = ctypes.WinDLL(dll, use_last_error=True, winmode=_SEARCH_SYSTEM32)[name]
    function.restype, function.argtypes = result, arguments
    return function


def _kernel32(name: str, result: Any, *arguments: Any) -> Any:
    return bind("kernel32.dll", name, result, *arguments)


assign_to_job = _kernel32("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
close_handle = _kernel32("CloseHandle", BOOL, HANDLE)
continue_debug_event = _kernel32("ContinueDebugEvent", BOOL, DWORD, DWORD, DWORD)
create_job = _kernel32("CreateJobObjectW", HANDLE, c_void_p, c_void_p)
final_path = _kernel32("GetFinalPathNameByHandleW", DWORD, HANDLE, c_void_p, DWORD, DWORD)
get_error_mode = _kernel32("GetErrorMode", DWORD)
is_wow64_process = _kernel32("IsWow64Process", BOOL, HANDLE, c_void_p)
kill_debuggees_on_exit = _kernel32("DebugSetProcessKillOnExit", BOOL, BOOL)
resume_process = bind("ntdll.dll", "NtResumeProcess", DWORD, HANDLE)
set_error_mode = _kernel32("SetErrorMode", DWORD, DWORD)
set_job_information = _kernel32("SetInformationJobObject", BOOL, HANDLE, DWORD, c_void_p, DWORD)
stop_debugging = _kernel32("DebugActiveProcessStop", BOOL, DWORD)
suspend_thread = _kernel32("SuspendThread", DWORD, HANDLE)
terminate_job = _kernel32("TerminateJobObject", BOOL, HANDLE, DWORD)
terminate_process = _kernel32("TerminateProcess", BOOL, HANDLE, DWORD)
wait_for_debug_event = _kernel32("WaitForDebugEvent", BOOL, c_void_p, DWORD)
write_memory = _kernel32("WriteProcessMemory", BOOL, HANDLE, c_void_p, c_void_p, c_size_t, c_void_p)
_query_process = bind(
    "ntdll.dll", "NtQueryInformationProcess", DWORD, HANDLE, DWORD, c_void_p, DWORD, c_void_p
)
_allocate = _kernel32("VirtualAllocEx", c_void_p, HANDLE, c_void_p, c_size_t, DWORD, DWORD)
_flush_code = _kernel32("FlushInstructionCache", BOOL, HANDLE, c_void_p, c_size_t)
_protect = _kernel32("VirtualProtectEx", BOOL, HANDLE, c_void_p, c_size_t, DWORD, c_void_p)
_read_memory = _kernel32("ReadProcessMemory", BOOL, HANDLE, c_void_p, c_void_p, c_size_t, c_void_p)


def read_memory(process: int, address: int, size: int) -> bytes:
    """As much as can be read, which is less than `size` where the mapping ends."""
    data = b""
    while len(data) < size:
        at = address + len(data)
        page = ctypes.create_string_buffer(min(size - len(data), 4096 - at % 4096))
        if not _read_memory(process, at, page, len(page), None):
            break
        data += page.raw
    return data


def read_number(process: int, address: int, size: int) -> int:
    return int.from_bytes(read_memory(process, address, size), "little")


def patch_memory(process: int, address: int, data: bytes) -> None:
    """Writes to code or to constants, and leaves their protection as it was."""
    if not write_memory(process, address, data, len(data), None):  # it copes with code by itself
        earlier = DWORD()
        _protect(process, address, len(data), _READ_WRITE, ctypes.byref(earlier))
        is_written = write_memory(process, address, data, len(data), None)
        error = ctypes.get_last_error()
        _protect(process, address, len(data), earlier, ctypes.byref(DWORD()))
        if not is_written:
            raise ctypes.WinError(error)
    _flush_code(process, address, len(data))


def allocate_code(process: int, size: int) -> int:
    address = _allocate(process, None, size, _COMMIT_AND_RESERVE, _EXECUTE_READ)
    if not address:
        raise ctypes.WinError(ctypes.get_last_error())
    return int(address)


def address_in_ntdll(name: str) -> int:
    return ctypes.cast(bind("ntdll.dll", name, None), c_void_p).value or 0


def read_working_folder(process: int) -> str | None:
    """A 32-bit process under a 64-bit Windows keeps it in a second set of parameters."""
    block, word, parameters = c_size_t(), _WORD, _parameters(process)
    if _WORD == 8:
        _query_process(process, _WOW64_INFORMATION, ctypes.byref(block), _WORD, None)
    if block.value:
        word, parameters = 4, read_number(process, block.value + 16, 4)
    string = parameters + 16 + 5 * word  # a UNICODE_STRING
    text = read_number(process, string + word, word)
    data = read_memory(process, text, read_number(process, string, 2))
    return data.decode("utf-16-le", "ignore") or None


def _parameters(process: int) -> int:
    """Where the PEB says that the process's parameters are, or 0."""
    basics = (c_size_t * 6)()
    if _query_process(process, 0, basics, ctypes.sizeof(basics), None):
        return 0
    return read_number(process, basics[1] + 4 * _WORD, _WORD)


def image_name_pointer(process: int) -> int:
    """Where the process holds the address of its program's path, as it was started."""
    return _parameters(process) + _IMAGE_NAME_AT


def read_environment(process: int) -> dict[str, str] | None:
    block = read_number(process, _parameters(process) + _ENVIRONMENT_AT, _WORD)
    text = read_memory(process, block, _MOST_ENVIRONMENT).decode("utf-16-le", "ignore")
    variables, ended, _ = text.partition("\0\0")
    pairs = (variable.partition("=") for variable in variables.split("\0"))
    return {name.upper(): value for name, _, value in pairs if name} if ended else None


class JobLimits(Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION"""

    _fields_ = (
        ("time_limits", c_uint64 * 2),
        ("flags", DWORD),
        ("working_set", c_size_t * 2),
        ("process_count", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("io_counters", c_uint64 * 6),
        ("memory_limits", c_size_t * 4),
    )


class ExceptionInfo(Structure):
    _fields_ = (
        ("code", DWORD),
        ("flags", DWORD),
        ("nested", c_size_t),
        ("address", c_size_t),
        ("parameter_count", DWORD),
        ("parameters", c_size_t * 15),
        ("first_chance", DWORD),
    )


class ProcessInfo(Structure):
    _fields_ = (
        ("file", HANDLE),
        ("process", HANDLE),
        ("thread", HANDLE),
        ("base", c_size_t),
    )


class DllInfo(Structure):
    _fields_ = (
        ("file", HANDLE),
        ("base", c_size_t),
        ("debug_info", DWORD * 2),
        ("name_pointer", c_size_t),
        ("is_unicode", WORD),
    )


class _Details(Union):
    _fields_ = (
        ("exception", ExceptionInfo),
        ("new_thread", HANDLE),
        ("new_process", ProcessInfo),
        ("exit_code", DWORD),
        ("dll", DllInfo),
        ("unloaded_base", c_size_t),
    )


class DebugEvent(Structure):
    _anonymous_ = ("details",)
    _fields_ = (("kind", DWORD), ("pid", DWORD), ("tid", DWORD), ("details", _Details))
