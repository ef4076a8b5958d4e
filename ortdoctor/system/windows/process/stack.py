"""The native stack of a stopped thread, unwound by Windows' own dbghelp.dll."""

from __future__ import annotations

import ctypes
import struct
import sys
import threading
from collections.abc import Iterator
from ctypes import c_uint64, c_void_p, c_wchar_p
from ctypes.wintypes import BOOL, DWORD, HANDLE
from typing import Any

from ortdoctor.facts.snapshot.process import Frame
from ortdoctor.support.record import record
from ortdoctor.system.windows.process.api import bind
from ortdoctor.system.windows.process.modules import Modules

if sys.platform != "win32":
    raise ImportError("for Windows only")

_MOST_FRAMES = 32
# Deferred loads, no prompts, no symbol files named by a DLL or by _NT_SYMBOL_PATH: no network.
_OPTIONS = 0x4 | 0x80 | 0x200 | 0x1000 | 0x80000
_FLAT_ADDRESS = 3
_lock = threading.Lock()  # dbghelp is single-threaded


@record
class _Context:
    """Where a CONTEXT structure keeps what the walk starts from."""

    machine: int
    flags_at: int
    flags: int
    word: str
    registers_at: tuple[int, int, int]  # instruction, frame and stack pointers


_X86 = _Context(0x14C, 0, 0x10007, "<I", (0xB8, 0xB4, 0xC4))
_X86_64 = _Context(0x8664, 0x30, 0x10000B, "<Q", (0xF8, 0xA0, 0x98))
_ARM64 = _Context(0xAA64, 0, 0x400007, "<Q", (0x108, 0xF0, 0x100))
_OURS = _ARM64 if "(ARM64)" in sys.version else _X86_64


def stack_of(modules: Modules, thread: int) -> tuple[Frame, ...]:
    """Empty if it cannot be had."""
    try:
        with _lock:
            return tuple(map(modules.frame_at, _return_addresses(modules, thread)))
    except (OSError, AttributeError):
        return ()


def _dbghelp(name: str, result: Any, *arguments: Any) -> Any:
    return bind("dbghelp.dll", name, result, *arguments)


def _return_addresses(modules: Modules, thread: int) -> Iterator[int]:
    layout = _X86 if modules.bits == 32 else _OURS
    if modules.machine not in (_X86.machine, layout.machine):  # .NET's Any CPU says x86
        return  # on Arm, one of us is emulated, and the registers would be the emulator's
    context = _registers(thread, layout)
    if context is None:
        return
    frame = (c_uint64 * 64)()  # STACKFRAME64: offset and mode of PC, return, frame and stack
    for slot, at in zip((0, 4, 6), layout.registers_at, strict=True):
        (frame[slot],) = struct.unpack_from(layout.word, context, at)
        frame[slot + 1] = _FLAT_ADDRESS << 32
    process = modules.process
    _dbghelp("SymSetOptions", DWORD, DWORD)(_OPTIONS)
    if not _dbghelp("SymInitializeW", BOOL, HANDLE, c_wchar_p, BOOL)(process, ";", False):
        return
    try:
        types = (HANDLE, HANDLE, c_wchar_p, c_wchar_p, c_uint64, DWORD, c_void_p, DWORD)
        add_module = _dbghelp("SymLoadModuleExW", c_uint64, *types)
        for module in modules.mapped:
            add_module(process, None, module.path, None, module.base, module.size, None, 0)
        step = _dbghelp("StackWalk64", BOOL, DWORD, HANDLE, HANDLE, *[c_void_p] * 6)
        lookups = [_dbghelp(n, None) for n in ("SymFunctionTableAccess64", "SymGetModuleBase64")]
        last = None
        for _ in range(_MOST_FRAMES):
            if not step(layout.machine, process, thread, frame, context, None, *lookups, None):
                break
            if last == (last := (frame[0], frame[4])):  # on x86 the walk can get stuck
                break
            yield frame[0]
    finally:
        _dbghelp("SymCleanup", BOOL, HANDLE)(process)


def _registers(thread: int, layout: _Context) -> ctypes.Array[ctypes.c_char] | None:
    room = ctypes.create_string_buffer(4096 + 16)
    context = (ctypes.c_char * 4096).from_buffer(room, -ctypes.addressof(room) % 16)
    struct.pack_into("<I", context, layout.flags_at, layout.flags)
    emulated = layout is _X86 and ctypes.sizeof(c_void_p) == 8
    name = "Wow64GetThreadContext" if emulated else "GetThreadContext"
    return context if bind("kernel32.dll", name, BOOL, HANDLE, c_void_p)(thread, context) else None
