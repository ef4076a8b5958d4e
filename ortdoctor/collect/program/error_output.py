"""Reads a program's error output, where that can be done without changing how it behaves."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

from ortdoctor.collect.program.relayed_output import STDERR, RelayedOutput
from ortdoctor.support.deadline import Deadline

_PIECE = 1 << 16


class ErrorOutput(Protocol):
    @property
    def replacements(self) -> Mapping[int, int]:
        """The descriptors that the program is to get in place of ours."""

    def finish(self, deadline: Deadline) -> bool:
        """Called once the program has ended. Whether all of its output was read."""


def error_output(take: Callable[[bytes], None]) -> ErrorOutput | None:
    """None for a terminal, which must stay that very terminal, and for what cannot be read."""
    try:
        status = os.fstat(STDERR)
        if not os.get_inheritable(STDERR) and sys.platform != "win32":
            return None  # it was closed, and the number has gone to a file of ours
        if stat.S_ISREG(status.st_mode):
            return _FileOutput(take)
        if sys.platform == "win32":
            is_pipe = stat.S_ISFIFO(status.st_mode)
            return RelayedOutput(_windows_descriptors(), take) if is_pipe else None
        if os.path.samestat(status, os.stat(os.devnull)):
            return RelayedOutput([STDERR], take)
        descriptors = _descriptors_of(status)
        if 0 not in descriptors and _can_be_relayed(status):
            return RelayedOutput(descriptors, take)
    except (OSError, RuntimeError):
        pass
    return None


class _FileOutput:
    """What the program added to a regular file is read back afterwards."""

    def __init__(self, take: Callable[[bytes], None]) -> None:
        self.replacements: dict[int, int] = {}
        self._take = take
        self._start = os.fstat(STDERR).st_size

    def finish(self, deadline: Deadline) -> bool:
        with suppress(OSError), open(_reopened(), "rb") as file:
            end = os.fstat(STDERR).st_size
            file.seek(self._start if self._start <= end else 0)  # or else the log was rotated
            # Even at the deadline, there is time for the start of it.
            free_until = file.tell() + 100 * _PIECE
            while file.tell() < end and (data := file.read(_PIECE)):
                self._take(data)
                if deadline.passed and file.tell() > free_until:
                    return False
            return True
        return False


def _reopened() -> int:
    """For reading, and with an offset of its own."""
    if sys.platform == "win32":
        from ortdoctor.system.windows.process.handles import reopen_for_reading

        return reopen_for_reading(STDERR)
    if sys.platform == "darwin":
        import fcntl

        path = fcntl.fcntl(STDERR, fcntl.F_GETPATH, bytes(1024))
        return os.open(path.partition(b"\0")[0], os.O_RDONLY)
    return os.open(f"/proc/self/fd/{STDERR}", os.O_RDONLY)


def _windows_descriptors() -> list[int]:
    if sys.platform == "win32":
        from ortdoctor.system.windows.process.handles import are_same

        if are_same(1, STDERR):
            return [1, STDERR]
    return [STDERR]


def _descriptors_of(status: os.stat_result) -> list[int]:
    numbers = {0, 1, STDERR}
    with suppress(OSError):
        numbers.update(map(int, os.listdir("/dev/fd")))
    same = []
    for number in sorted(numbers):
        with suppress(OSError):
            if os.get_inheritable(number) and os.path.samestat(os.fstat(number), status):
                same.append(number)
    return same


def _can_be_relayed(status: os.stat_result) -> bool:
    if sys.platform == "linux":
        import select

        poller = select.poll()
        poller.register(STDERR, 0)
        if poller.poll(0):  # its reader has gone, which the program's first write must show
            return False
    if not stat.S_ISSOCK(status.st_mode):
        return stat.S_ISFIFO(status.st_mode)
    # By this variable a program knows that it writes to systemd's journal, and logs accordingly.
    if os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}":
        return False
    import socket

    with socket.socket(fileno=os.dup(STDERR)) as connection:
        return connection.type == socket.SOCK_STREAM
