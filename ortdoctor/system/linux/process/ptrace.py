"""The few ptrace requests that we make. All must come from the thread that called `seize`."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

MARK_SYSTEM_CALLS = 0x1
FOLLOW_FORKS = 0x2 | 0x4  # fork and vfork
FOLLOW_THREADS = 0x8
REPORT_EXEC = 0x10
REPORT_EXIT = 0x40
KILL_WITH_TRACER = 0x100000
EVENT_FORK = 1
EVENT_CLONE = 3
EVENT_EXEC = 4
EVENT_EXIT = 6
EVENT_STOP = 128
SYSTEM_CALL = 0x85  # in place of a signal, for a stop at one
WAIT_FOR_ALL = 0x40000000  # __WALL
WAIT_FOR_OWN_TRACEES = WAIT_FOR_ALL | 0x20000000  # __WNOTHREAD

_CONT, _DETACH, _GETSIGINFO, _GETREGSET, _SEIZE, _LISTEN = 7, 17, 0x4202, 0x4204, 0x4206, 0x4208
_CONT_TO_CALL, _INTERRUPT = 24, 0x4207
_GETEVENTMSG, _SETREGSET = 0x4201, 0x4205
_SETOPTIONS = 0x4200
_GENERAL_REGISTERS = 1


class SignalInfo(NamedTuple):
    fault_address: int | None
    sender: int | None  # None when the kernel raised it


@cache
def _function() -> Any:
    # PyDLL keeps the GIL. No request blocks, and winning it back from a busy thread is slow.
    function = ctypes.PyDLL(None).ptrace
    function.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    function.restype = ctypes.c_long
    return function


def seize(pid: int, options: int) -> bool:
    return bool(_function()(_SEIZE, pid, None, options) == 0)


def set_options(thread: int, options: int) -> None:
    _function()(_SETOPTIONS, thread, None, options)


def resume(thread: int, deliver: int = 0, *, to_next_call: bool = False) -> None:
    _function()(_CONT_TO_CALL if to_next_call else _CONT, thread, None, deliver)


def detach(thread: int, deliver: int = 0) -> None:
    _function()(_DETACH, thread, None, deliver)


def interrupt(thread: int) -> bool:
    """Asks it to stop, without a signal. False unless this thread is its tracer."""
    return bool(_function()(_INTERRUPT, thread, None, None) == 0)


def leave_stopped(thread: int) -> None:
    """Lets job control stop the thread, until SIGCONT."""
    _function()(_LISTEN, thread, None, None)


def signal_info(thread: int) -> SignalInfo:
    buffer = ctypes.create_string_buffer(128)
    _function()(_GETSIGINFO, thread, None, buffer)
    (code, address), (_, sender) = (struct.unpack_from(f"8xi0P{kind}", buffer) for kind in "Pi")
    return SignalInfo(address, None) if code > 0 else SignalInfo(None, sender)


def registers(thread: int) -> tuple[int, ...]:
    """The kernel's user_regs_struct, as 64-bit words. Empty if the thread has gone."""
    buffer = ctypes.create_string_buffer(512)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(buffer))
    if _function()(_GETREGSET, thread, _GENERAL_REGISTERS, vector) != 0:
        return ()
    return struct.unpack_from(f"{vector[1] // 8}Q", buffer)


def set_registers(thread: int, words: Sequence[int]) -> None:
    buffer = ctypes.create_string_buffer(struct.pack(f"{len(words)}Q", *words), 512)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), 8 * len(words))
    _function()(_SETREGSET, thread, _GENERAL_REGISTERS, vector)


def event_message(thread: int) -> int:
    """The new child at a fork, and the wait status at an exit."""
    message = ctypes.c_ulong()
    _function()(_GETEVENTMSG, thread, None, ctypes.byref(message))
    return message.value
