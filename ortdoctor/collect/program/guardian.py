"""Kills the program if the doctor is killed.

Linux can do that by itself, but forgets to once the program changes its user. PTRACE_O_EXITKILL
would also kill what the program leaves running on purpose.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

if sys.platform == "win32":
    raise ImportError("not for Windows")


@contextmanager
def guarding(program: int) -> Iterator[None]:
    if sys.platform == "linux" and os.geteuid() != 0:  # only root can change its user
        yield
        return
    reader, writer = os.pipe()
    guardian = None
    with suppress(OSError):
        guardian = os.fork()
    if guardian == 0:
        _guard(program, reader, writer)
    os.close(reader)
    try:
        yield
    finally:
        if guardian:
            with suppress(OSError):
                os.kill(guardian, signal.SIGKILL)
                os.waitpid(guardian, 0)
        os.close(writer)


def _guard(program: int, reader: int, writer: int) -> NoReturn:
    try:
        os.setsid()  # a signal to the doctor's group is not for us
        os.close(writer)
        os.dup2(reader, 0)
        os.closerange(1, min(os.sysconf("SC_OPEN_MAX"), 1 << 16))
        os.read(0, 1)  # nothing is ever written, so this returns when the doctor has gone
        os.kill(program, signal.SIGKILL)
    finally:
        os._exit(0)
