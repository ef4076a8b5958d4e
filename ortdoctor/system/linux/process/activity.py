"""What /proc tells of threads without stopping them: which run, and what the others wait in."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from ortdoctor.facts.snapshot.process import ThreadStack
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.stack import Position

if sys.platform == "win32":
    raise ImportError("not for Windows")

# The system calls in which threads usually wait, by their numbers on each machine.
_CALLS = {
    "x86_64": {
        0: "read", 1: "write", 2: "open", 7: "poll", 16: "ioctl", 17: "read", 19: "read",
        20: "write", 23: "select", 34: "pause", 35: "nanosleep", 42: "connect", 43: "accept",
        44: "send", 45: "recv", 47: "recv", 61: "wait", 65: "semop", 72: "fcntl", 73: "flock",
        128: "sigwait", 130: "pause", 202: "futex", 230: "nanosleep", 232: "poll", 247: "wait",
        219: "wait again", 257: "open",
        270: "select", 271: "poll", 281: "poll", 288: "accept",
    },
    "aarch64": {
        22: "poll", 25: "fcntl", 29: "ioctl", 32: "flock", 56: "open", 63: "read", 64: "write",
        65: "read", 66: "write", 67: "read", 72: "select", 73: "poll", 95: "wait", 98: "futex",
        101: "nanosleep", 115: "nanosleep", 133: "pause", 137: "sigwait", 193: "semop",
        202: "accept", 203: "connect", 206: "send", 207: "recv", 212: "recv", 242: "accept",
        260: "wait", 128: "wait again",
    },
}  # fmt: skip
_LOOKS, _SECONDS_BETWEEN = 10, 0.02


def threads_of(pid: int) -> list[ThreadStack]:
    """Without their stacks. The main thread comes first."""
    threads = []
    for tid in _thread_ids(pid):
        name, fields = _stat(pid, tid)
        if len(fields) > 12 and fields[0] not in ("Z", "X"):
            seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            state, call = fields[0], _call(pid, tid)
            if state == "t":  # its tracer holds it, so this is what it did until then
                state = "S" if call else "R"
            threads.append(ThreadStack(tid, name, state, call, seconds))
    return threads


def waiting_position(pid: int, tid: int) -> Position | None:
    """None for a thread that is running."""
    words = procfs.read(f"/proc/{pid}/task/{tid}/syscall").split()
    if len(words) < 3:
        return None
    return Position(int(words[-1], 16), int(words[-2], 16), {})


def loads(pids: Iterable[int]) -> dict[int, float]:
    """For each process, how many of its threads run on average over a fifth of a second.

    One that is only waiting for a core counts, so a crowded machine does not make it look stuck.
    """
    running = dict.fromkeys(pids, 0)
    for _ in range(_LOOKS):
        for pid in running:
            running[pid] += sum(_stat(pid, tid)[1][:1] == ["R"] for tid in _thread_ids(pid))
        time.sleep(_SECONDS_BETWEEN)
    return {pid: count / _LOOKS for pid, count in running.items()}


def _thread_ids(pid: int) -> list[int]:
    with suppress(OSError):
        names = os.listdir(f"/proc/{pid}/task") if procfs.available() else []
        return sorted(map(int, names), key=lambda tid: (tid != pid, tid))
    return []


def _stat(pid: int, tid: int) -> tuple[str, list[str]]:
    """The thread's name, and the fields that follow it."""
    text = procfs.read(f"/proc/{pid}/task/{tid}/stat").decode("utf-8", "replace")
    head, _, rest = text.rpartition(")")
    return head.partition("(")[2], rest.split()


def _call(pid: int, tid: int) -> str | None:
    number = procfs.read(f"/proc/{pid}/task/{tid}/syscall").partition(b" ")[0]
    return _CALLS.get(os.uname().machine, {}).get(int(number)) if number.isdigit() else None
