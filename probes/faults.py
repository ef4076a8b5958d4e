"""Reports the native stack of a crash from inside the child, where ptrace is forbidden.

The handler is Python code, so it deadlocks if another thread holds the GIL. It is only for a
second run, under a short timeout, of a probe that is known to crash.
"""

from __future__ import annotations

import ctypes
import os
import signal
import sys

from . import events

if sys.platform == "win32":
    raise ImportError("not for Windows")

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_SA_SIGINFO, _SA_ONSTACK, _SA_RESETHAND = 4, 0x08000000, 0x80000000
_COUNTER_IN_CONTEXT = {"x86_64": 168, "aarch64": 440}  # its offset in ucontext_t
_MOST_FRAMES = 48
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_libc = ctypes.PyDLL(None)


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_char * 128),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


class _Place(ctypes.Structure):  # Dl_info
    _fields_ = (
        ("path", ctypes.c_char_p),
        ("base", ctypes.c_size_t),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_size_t),
    )


def install() -> None:
    if os.uname().machine not in _COUNTER_IN_CONTEXT or ctypes.sizeof(ctypes.c_void_p) != 8:
        return
    _backtrace()  # the first call loads libgcc, which is not safe in a handler
    room = ctypes.create_string_buffer(1 << 20)  # for when the stack itself has overflowed
    _libc.sigaltstack((ctypes.c_size_t * 3)(ctypes.addressof(room), 0, len(room)), None)
    action = _Action(_Handler(_report), b"", _SA_SIGINFO | _SA_ONSTACK | _SA_RESETHAND)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((room, action)))  # they must never be freed
    for number in _FAULTS:
        _libc.sigaction(number, ctypes.byref(action), None)


def _backtrace() -> list[int]:
    if not hasattr(_libc, "backtrace"):  # musl
        return []
    addresses = (ctypes.c_size_t * (2 * _MOST_FRAMES))()
    return list(addresses[: _libc.backtrace(addresses, len(addresses))])


def _report(number: int, info: int, context: int) -> None:
    counter = ctypes.c_size_t.from_address(context + _COUNTER_IN_CONTEXT[os.uname().machine]).value
    from_kernel = ctypes.c_int.from_address(info + 8).value > 0
    address = ctypes.c_size_t.from_address(info + 16).value if from_kernel else None
    stack = _backtrace() if _locate(counter)[0] else []  # it would fault on a wild address
    stack = stack[stack.index(counter) :] if counter in stack else [counter]
    frames = [_locate(frame) for frame in stack[:_MOST_FRAMES]]
    events.emit("fault", signal=number, address=address, frames=frames)
    os._exit(1)


def _locate(address: int) -> tuple[str | None, int, str | None]:
    place = _Place()
    if not _libc.dladdr(ctypes.c_void_p(address), ctypes.byref(place)):
        return None, address, None
    symbol = place.symbol.decode("ascii", "replace") if place.symbol else None
    return os.path.realpath(os.fsdecode(place.path)), address - place.base, symbol
