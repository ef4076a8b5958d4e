"""Tells which file a thread has just asked for, when it is stopped at a system call."""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from typing import NamedTuple

from ortdoctor.system.linux.process import ptrace

if sys.platform == "win32":
    raise ImportError("not for Windows")

_LONGEST_PATH = 4096


class _Machine(NamedTuple):
    """Each number but the first is a place in user_regs_struct."""

    words: int
    call: int
    result: int
    counter: int
    paths: dict[int, int]  # by the call's number, where its path is
    opens: tuple[int, ...]


# The calls are open, openat, and the forms of stat and access.
_MACHINES = {
    "x86_64": _Machine(
        27, 15, 10, 16, {2: 14, 4: 14, 6: 14, 21: 14, 257: 13, 262: 13, 269: 13, 332: 13, 439: 13},
        (2, 257),
    ),
    "aarch64": _Machine(34, 8, 0, 32, dict.fromkeys((48, 56, 79, 291, 439), 1), (56,)),
}  # fmt: skip


class FileCall(NamedTuple):
    path: str  # as it was given
    error: str | None
    is_open: bool
    caller: int  # the address of the code that made it


def finished_file_call(thread: int) -> FileCall | None:
    """An open, or a stat or access that failed. None for any other stop."""
    machine, words = _MACHINES.get(os.uname().machine), ptrace.registers(thread)
    if machine is None or len(words) != machine.words or words[machine.call] not in machine.paths:
        return None
    number = -words[machine.result] % (1 << 64)
    # On the way in, x86-64 holds ENOSYS for the result, and Arm has 0 in x7.
    if number == errno.ENOSYS or (machine.result == 0 and words[7] == 0):
        return None
    error, is_open = errno.errorcode.get(number), words[machine.call] in machine.opens
    path = _text(thread, words[machine.paths[words[machine.call]]]) if error or is_open else None
    return FileCall(path, error, is_open, words[machine.counter]) if path else None


def absolute(thread: int, path: str) -> str:
    with suppress(OSError):
        path = os.path.join(os.readlink(f"/proc/{thread}/cwd"), path)
    return path if ".." in path else os.path.normpath(path)


def _text(thread: int, address: int) -> str | None:
    with suppress(OSError, OverflowError), open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        data = os.pread(memory.fileno(), _LONGEST_PATH, address)
        return os.fsdecode(data.partition(b"\0")[0])
    return None
