"""Reads a program's error output on its way to a pipe, a socket or /dev/null."""

from __future__ import annotations

import os
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children.sources import read_source

STDERR = 2
_DETACHED_PROCESS = 0x8
_GRACE_SECONDS = 2


class RelayedOutput:
    """Raises OSError or RuntimeError if the system refuses it a process or a thread."""

    def __init__(self, descriptors: list[int], take: Callable[[bytes], None]) -> None:
        """All of `descriptors` lead to one place, and stay one pipe so that order is kept."""
        self._mark = b"\xf5" + os.urandom(16).hex().encode()
        self._take = take
        self._is_whole = False
        reader, self._writer = os.pipe()
        try:
            _imitate_stderr(self._writer)
            self._process = _start_relay(reader, self._mark)
            self._reading = threading.Thread(target=self._read, daemon=True)
            self._reading.start()
        except BaseException:
            os.close(self._writer)
            raise
        finally:
            os.close(reader)
        self.replacements = dict.fromkeys(descriptors, self._writer)

    def finish(self, deadline: Deadline) -> bool:
        """Returns once all that was written so far has been passed on, so the report follows it."""
        try:
            threading.Thread(target=self._send_mark, daemon=True).start()
        except RuntimeError:
            self._send_mark()
        while self._reading.is_alive() and not deadline.passed:
            self._reading.join(0.1)
        self._reading.join(_GRACE_SECONDS)
        if _is_wine():
            self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # it serves what the program left running
            self._process.wait(0.05)
        return self._is_whole

    def _read(self) -> None:
        assert self._process.stdout is not None
        # If scanning fails, the copy is closed, and the relay goes on without it.
        with self._process.stdout as copy, suppress(Exception):
            while data := copy.read(1 << 16):
                self._take(data)
            self._is_whole = True

    def _send_mark(self) -> None:
        with suppress(OSError):
            while True:
                try:
                    os.write(self._writer, self._mark)
                    break
                except BlockingIOError:
                    time.sleep(0.01)
        os.close(self._writer)


def _is_wine() -> bool:
    """Wine's desktop inherits the pipe and outlives the program, so a relay would never end."""
    if sys.platform != "win32":
        return False
    import ctypes

    return hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


def _imitate_stderr(writer: int) -> None:
    """A program that has given up root can open /dev/stderr only if it may open the pipe."""
    if sys.platform == "win32":
        return
    os.set_blocking(writer, os.get_blocking(STDERR))
    status = os.fstat(STDERR)
    with suppress(OSError):
        os.fchmod(writer, stat.S_IMODE(status.st_mode))
        os.fchown(writer, status.st_uid, status.st_gid)


def _start_relay(reader: int, mark: bytes) -> subprocess.Popen[bytes]:
    """The relay is out of reach of Ctrl-C, so that the program's last words get through."""
    python = getattr(sys, "_base_executable", None) or sys.executable
    process = subprocess.Popen(
        [python, "-I", "-S", "-c", read_source("relay") or "", mark.hex()],
        stdin=reader,
        stdout=subprocess.PIPE,
        stderr=STDERR,
        bufsize=0,
        cwd=os.path.abspath(os.sep),
        start_new_session=True,
        creationflags=_DETACHED_PROCESS if sys.platform == "win32" else 0,
    )
    assert process.stdout is not None
    if not process.stdout.read(1):
        process.stdout.close()
        process.wait()
        raise OSError("the relay did not start")
    return process
