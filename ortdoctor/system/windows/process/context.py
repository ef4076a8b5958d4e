"""The registers of a stopped thread."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, HANDLE
from functools import cache
from typing import Any, NamedTuple

from ortdoctor.system.windows.process.api import bind

if sys.platform != "win32":
    raise ImportError("for Windows only")

_SIZE = 4096
_RCX_AT, _EFLAGS_AT, _TRAP_FLAG = 0x80, {0x14C: 0xC0, 0x8664: 0x44}, 0x100


class Layout(NamedTuple):
    """Where a CONTEXT structure keeps each thing."""

    machine: int
    flags_at: int
    flags: int
    word: str
    places: dict[str, int]


X86 = Layout(0x14C, 0, 0x10007, "<I", {"pc": 0xB8, "fp": 0xB4, "sp": 0xC4, "result": 0xB0})
X86_64 = Layout(0x8664, 0x30, 0x10000B, "<Q", {"pc": 0xF8, "fp": 0xA0, "sp": 0x98, "result": 0x78})
ARM64 = Layout(0xAA64, 0, 0x400007, "<Q", {"pc": 0x108, "fp": 0xF0, "sp": 0x100, "result": 8})
OURS = ARM64 if "(ARM64)" in sys.version else X86_64


class Context:
    def __init__(self, layout: Layout, data: bytes = b"") -> None:
        self.layout = layout
        room = ctypes.create_string_buffer(_SIZE + 16)
        self.buffer = (ctypes.c_char * _SIZE).from_buffer(room, -ctypes.addressof(room) % 16)
        self.buffer.raw = data

    def __getitem__(self, register: str) -> int:
        place = self.layout.places[register]
        return int(struct.unpack_from(self.layout.word, self.buffer, place)[0])

    def changed(self, **registers: int) -> Context:
        copy = Context(self.layout, self.buffer.raw)
        for name, value in registers.items():
            struct.pack_into(self.layout.word, copy.buffer, self.layout.places[name], value)
        return copy

    def first_argument(self, read_word: Callable[[int], int]) -> int:
        """At a function's first instruction."""
        if self.layout is X86:
            return read_word(self["sp"] + 4)
        return int(struct.unpack_from("<Q", self.buffer, _RCX_AT)[0])

    def stepping(self) -> Context:
        """A thread that is given this stops again after one instruction."""
        copy, place = self.changed(), _EFLAGS_AT[self.layout.machine]
        (flags,) = struct.unpack_from("<I", copy.buffer, place)
        struct.pack_into("<I", copy.buffer, place, flags | _TRAP_FLAG)
        return copy

    def give_to(self, thread: int) -> bool:
        return _call("SetThreadContext", thread, self)


def context_of(thread: int, bits: int) -> Context | None:
    context = Context(X86 if bits == 32 else OURS)
    struct.pack_into("<I", context.buffer, context.layout.flags_at, context.layout.flags)
    return context if _call("GetThreadContext", thread, context) else None


def _call(name: str, thread: int, context: Context) -> bool:
    is_emulated = context.layout is X86 and ctypes.sizeof(ctypes.c_void_p) == 8
    return bool(_function(f"Wow64{name}" if is_emulated else name)(thread, context.buffer))


@cache
def _function(name: str) -> Any:
    return bind("kernel32.dll", name, BOOL, HANDLE, ctypes.c_void_p)
