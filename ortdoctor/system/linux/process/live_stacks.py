"""The native and Python stacks of a process that goes on running afterwards.

Each thread is stopped only while its registers and the top of its stack are copied. No signal is
sent. The caller may be the thread that traces the process already, or the process may be untraced.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from ortdoctor.facts.snapshot.process import ProcessStacks, ThreadStack
from ortdoctor.system.linux.process import activity, procfs
from ortdoctor.system.linux.process.memory import Memory, Unreadable
from ortdoctor.system.linux.process.python_stack import python_reader
from ortdoctor.system.linux.process.stack import Position, position_in, walk_stack

if sys.platform == "win32":
    raise ImportError("not for Windows")

MOST_THREADS = 256
_COPIED_BYTES = 256 << 10
_RED_ZONE = 128
_STOP_SECONDS = 0.5  # a thread in a driver may never stop


class _CopiedMemory(Memory):
    """Reads a thread's stack as it was when the thread was stopped."""

    _start, _copy = 0, b""

    def copy_stack(self, pointer: int) -> None:
        region, self._copy = self.region(pointer), b""
        if region:
            self._start = max(region.start, pointer - _RED_ZONE)
            with suppress(Unreadable):
                self._copy = self.read(self._start, min(region.end - self._start, _COPIED_BYTES))

    def read(self, address: int, size: int) -> bytes:
        offset = address - self._start
        if offset >= 0 and offset + size <= len(self._copy):
            return self._copy[offset : offset + size]
        return super().read(address, size)


def read_process(pid: int, use_ptrace: bool = True) -> ProcessStacks | None:
    """None if it has gone. Without ptrace, a thread has a native stack only while it waits."""
    threads = activity.threads_of(pid)[:MOST_THREADS]
    if not threads:
        return None
    executable = None
    with suppress(OSError):
        executable = os.readlink(f"/proc/{pid}/exe")
    try:
        with closing(_CopiedMemory(pid)) as memory:
            threads = list(_with_stacks(memory, pid, threads, use_ptrace))
    except OSError:  # its memory is closed to us, so only the states are known
        pass
    return ProcessStacks(pid, executable, _without_repeats(threads))


def _with_stacks(
    memory: _CopiedMemory, pid: int, threads: list[ThreadStack], use_ptrace: bool
) -> Iterator[ThreadStack]:
    python = python_reader(memory)
    # A pthread_t points into its thread's stack, except for the first thread's.
    states = {memory.region(key): at for key, at in python.threads().items()} if python else {}
    others = []
    for thread in [*threads[1:], threads[0]]:
        start = activity.waiting_position(pid, thread.tid)
        with _stopped(thread.tid, use_ptrace and thread.state != "D") as stopped:
            start = stopped or start
            if start:
                memory.copy_stack(start.stack_pointer)
            state = states.pop(memory.region(start.stack_pointer), None) if start else None
            if state is None and thread.tid == pid and states:
                state = list(states.values())[-1]  # the oldest is the last on CPython's list
            frames = python.stack(state) if python and state else ()
        others.append(
            replace(thread, python=frames, frames=walk_stack(memory, start) if start else ())
        )
    yield others.pop()
    yield from others


@contextmanager
def _stopped(thread: int, may_stop: bool) -> Iterator[Position | None]:
    """A thread that the caller traces stays stopped, for the caller's own loop to resume."""
    if not may_stop:
        yield None
        return
    from ortdoctor.system.linux.process import ptrace

    if words := ptrace.registers(thread):
        yield position_in(words)
        return
    is_seized = not ptrace.interrupt(thread)
    if is_seized and not (ptrace.seize(thread, 0) and ptrace.interrupt(thread)):
        yield None
        return
    limit = time.monotonic() + _STOP_SECONDS
    while not (words := ptrace.registers(thread)) and time.monotonic() < limit:
        if not procfs.read(f"/proc/{thread}/cmdline"):  # it has ended
            break
        time.sleep(0.0001)
    try:
        yield position_in(words)
    finally:
        if is_seized:
            _let_go(thread)


def _let_go(thread: int) -> None:
    """If it has not stopped yet, the kernel lets go of it when the calling thread ends."""
    from ortdoctor.system.linux.process import ptrace

    with suppress(ChildProcessError):
        flags = os.WSTOPPED | os.WNOHANG | ptrace.WAIT_FOR_OWN_TRACEES
        stop = os.waitid(os.P_PID, thread, flags)
        # A signal that came at the same moment must still reach it.
        is_signal = stop is not None and stop.si_status >> 8 == 0
        ptrace.detach(thread, stop.si_status if stop and is_signal else 0)


def _without_repeats(threads: list[ThreadStack]) -> tuple[ThreadStack, ...]:
    kinds: dict[object, ThreadStack] = {}
    for index, thread in enumerate(threads):
        kind = (index == 0, thread.state, thread.call, thread.frames, thread.python)
        first = kinds.get(kind)
        kinds[kind] = replace(first, count=first.count + 1) if first else thread
    return tuple(kinds.values())
