"""The native stack of a stopped thread, unwound and named by Windows' own dbghelp.dll."""

from __future__ import annotations

import ctypes
import ntpath
import os
import struct
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import c_uint64, c_void_p, c_wchar_p
from ctypes.wintypes import BOOL, DWORD, HANDLE
from dataclasses import replace
from typing import Any

from ortdoctor.facts.snapshot.process import Frame
from ortdoctor.system.windows.process.api import bind, read_number
from ortdoctor.system.windows.process.context import X86, Context, context_of
from ortdoctor.system.windows.process.modules import Module, Modules, is_of_windows
from ortdoctor.system.windows.process.wine import is_wine

if sys.platform != "win32":
    raise ImportError("for Windows only")

_MOST_FRAMES = 32
_MOST_NAMED = 8
# Deferred loads, no prompts, no symbol files named by a DLL or by _NT_SYMBOL_PATH: no network.
_OPTIONS = 0x4 | 0x80 | 0x200 | 0x1000 | 0x80000
_NAMES_AND_LINES = 0x2 | 0x10
_FLAT_ADDRESS = 3
_SYMBOL_COUNT_AT = 16  # in a PE header
_SYMBOL_INFO_SIZE, _NAME_LIMIT_AT, _NAME_AT, _LONGEST_NAME = 88, 80, 84, 500
_lock = threading.Lock()  # dbghelp is single-threaded


class _Line(ctypes.Structure):
    """IMAGEHLP_LINE64"""

    _fields_ = (
        ("size", DWORD),
        ("key", c_void_p),
        ("number", DWORD),
        ("file", ctypes.c_char_p),
        ("address", c_uint64),
    )


def stack_of(modules: Modules, thread: int, start: Context | None = None) -> tuple[Frame, ...]:
    """Empty if it cannot be had. `start` is that of a caller, at its return address."""
    try:
        context = start.changed() if start else context_of(thread, modules.bits)
        # .NET's Any CPU says x86. On Arm, one of us may be emulated, with the emulator's registers.
        if context is None or modules.machine not in (X86.machine, context.layout.machine):
            return ()
        with _symbols(modules.process, modules.mapped, _OPTIONS):
            return tuple(map(modules.frame_at, _return_addresses(modules, thread, context)))
    except (OSError, AttributeError):
        return ()


def with_names(modules: Modules, frames: Sequence[Frame], is_of_caller: bool) -> tuple[Frame, ...]:
    """Names come only from debug information. The nearest export would mislead."""
    top = {frame.module for frame in frames[:_MOST_NAMED]}
    known = {x.path: x for x in modules.mapped if x.path in top and _has_symbols(modules, x)}
    named = list(frames)
    if not known:
        return tuple(named)
    options = _OPTIONS | _NAMES_AND_LINES
    with suppress(OSError, AttributeError), _symbols(modules.process, known.values(), options):
        for index, frame in enumerate(frames[:_MOST_NAMED]):
            if frame.module in known and frame.offset:
                # A return address may belong to the next line.
                is_return = is_of_caller or index > 0
                address = known[frame.module].base + frame.offset - is_return
                named[index] = _named(modules.process, frame, address)
    return tuple(named)


def _dbghelp(name: str, result: Any, *arguments: Any) -> Any:
    return bind("dbghelp.dll", name, result, *arguments)


@contextmanager
def _symbols(process: int, modules: Iterable[Module], options: int) -> Iterator[None]:
    with _lock:
        _dbghelp("SymSetOptions", DWORD, DWORD)(options)
        if not _dbghelp("SymInitializeW", BOOL, HANDLE, c_wchar_p, BOOL)(process, ";", False):
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            types = (HANDLE, HANDLE, c_wchar_p, c_wchar_p, c_uint64, DWORD, c_void_p, DWORD)
            add_module = _dbghelp("SymLoadModuleExW", c_uint64, *types)
            for module in modules:
                add_module(process, None, module.path, None, module.base, module.size, None, 0)
            yield
        finally:
            _dbghelp("SymCleanup", BOOL, HANDLE)(process)


def _return_addresses(modules: Modules, thread: int, context: Context) -> Iterator[int]:
    frame = (c_uint64 * 64)()  # STACKFRAME64: offset and mode of PC, return, frame and stack
    for slot, register in (0, "pc"), (4, "fp"), (6, "sp"):
        frame[slot], frame[slot + 1] = context[register], _FLAT_ADDRESS << 32
    step = _dbghelp("StackWalk64", BOOL, DWORD, HANDLE, HANDLE, *[c_void_p] * 6)
    lookups = [_dbghelp(n, None) for n in ("SymFunctionTableAccess64", "SymGetModuleBase64")]
    machine, last = context.layout.machine, None
    for _ in range(_MOST_FRAMES):
        if not step(machine, modules.process, thread, frame, context.buffer, None, *lookups, None):
            break
        if last == (last := (frame[0], frame[4])):  # on x86 the walk can get stuck
            break
        yield frame[0]


def _has_symbols(modules: Modules, module: Module) -> bool:
    """From mingw, or a PDB beside the module. Wine's dbghelp corrupts our heap over PDB lines."""
    if is_of_windows(module.path):
        return False
    header = module.base + read_number(modules.process, module.base + 0x3C, 4)
    if read_number(modules.process, header + _SYMBOL_COUNT_AT, 4):
        return True
    return not is_wine() and os.path.isfile(ntpath.splitext(module.path)[0] + ".pdb")


def _named(process: int, frame: Frame, address: int) -> Frame:
    line = _Line(size=ctypes.sizeof(_Line))
    find_line = _dbghelp("SymGetLineFromAddr64", BOOL, HANDLE, c_uint64, c_void_p, c_void_p)
    if not find_line(process, address, ctypes.byref(DWORD()), ctypes.byref(line)):
        return frame
    file = ntpath.basename((line.file or b"?").decode(errors="replace"))
    return replace(frame, symbol=_function(process, address), source=f"{file}:{line.number}")


def _function(process: int, address: int) -> str | None:
    info = ctypes.create_string_buffer(_SYMBOL_INFO_SIZE + _LONGEST_NAME)
    struct.pack_into("<I", info, 0, _SYMBOL_INFO_SIZE)
    struct.pack_into("<I", info, _NAME_LIMIT_AT, _LONGEST_NAME)
    find = _dbghelp("SymFromAddr", BOOL, HANDLE, c_uint64, c_void_p, c_void_p)
    if not find(process, address, ctypes.byref(c_uint64()), info):
        return None
    return info.raw[_NAME_AT:].partition(b"\0")[0].decode(errors="replace") or None
