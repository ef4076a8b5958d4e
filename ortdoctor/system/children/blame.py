"""From a signal and what is known of the stack, to a crash with a library to blame."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.facts.snapshot.process import Crash, Frame, LoaderTrace

MOST_FRAMES = 48
# The signals by which a program dies of its own fault.
FAULTS = frozenset(
    number
    for number in signal.Signals
    if number.name in ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS")
)
# These only carry out what their caller asked: an abort, a throw, a copy to a bad address.
_RUNTIMES = ("libc.", "libc-", "libpthread", "libstdc++", "libc++", "libgcc_s", "ld-musl", "[vdso]")


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def blamed_module(frames: Sequence[Frame]) -> str | None:
    modules = [frame.module for frame in frames if frame.module]
    callers = (path for path in modules if not os.path.basename(path).startswith(_RUNTIMES))
    return next(callers, None)


def without_abort(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """From the last of the runtime's frames, which says why: a throw, an assert, a bad free."""
    for index, frame in enumerate(frames):
        if not os.path.basename(frame.module or "").startswith(_RUNTIMES):
            return tuple(frames[max(index - 1, 0) :])
    return tuple(frames)


def bare_crash(number: int) -> Crash:
    return Crash(signal_name(number), code=number)


def blame_by_trace(crash: Crash, trace: LoaderTrace | None) -> Crash:
    """With no stack, a fault can still be placed if an initialiser had not returned."""
    if crash.frames or crash.code not in FAULTS or not (trace and trace.ends_in_initialiser):
        return crash
    return replace(crash, module=trace.last_initialiser)
