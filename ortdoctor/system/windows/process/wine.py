"""Keeps the debugger from crashing a healthy process under Wine. On Windows this does nothing.

When a process is debugged, Wine 8's RtlRaiseException takes a detour that loses the RBP register,
so code that catches a C++ exception, as ORT does when a provider fails to load, crashes soon after.
The jump to that detour is removed, in the child's memory. Faults, and exceptions that nothing
catches, still reach us.
"""

from __future__ import annotations

import ctypes
import sys

from ortdoctor.system.windows.process import api

if sys.platform != "win32":
    raise ImportError("for Windows only")

_IF_BEING_DEBUGGED = bytes.fromhex("80780200 7505")  # cmp byte [rax+2], 0; jne +5
_NEVER = bytes.fromhex("80780200 9090")


def is_wine() -> bool:
    return hasattr(ctypes.WinDLL("ntdll.dll"), "wine_get_version")


def mend_exception_dispatch(process: int) -> None:
    if not is_wine():
        return
    ntdll = ctypes.WinDLL("ntdll.dll")
    start = ctypes.cast(ntdll.RtlRaiseException, ctypes.c_void_p).value or 0
    code = ctypes.string_at(start, 128)
    # ntdll has the same address in every process of our own bitness.
    if _IF_BEING_DEBUGGED in code and api.read_memory(process, start, len(code)) == code:
        at = start + code.index(_IF_BEING_DEBUGGED)
        api.write_memory(process, at, _NEVER, len(_NEVER), None)
