"""Passes a signal that was sent to the doctor on to the program, unless that has had it too."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform == "win32":
    raise ImportError("not for Windows")

_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)
_NAMED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
_REAL_TIME = range(getattr(signal, "SIGRTMIN", 1), getattr(signal, "SIGRTMAX", 0) + 1)
_PASSED_ON = (*_FROM_TERMINAL, *_NAMED, signal.SIGABRT, *_REAL_TIME)
_SAME_MOMENT = 0.2  # seconds; `timeout` and systemd signal a whole group of processes


class Relay:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._waiting: deque[tuple[int, float]] = deque()
        self._got: dict[int, float] = {}

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = _PASSED_ON if threading.current_thread() is threading.main_thread() else ()
        earlier = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def program_got(self, number: int) -> None:
        """From anyone but us."""
        self._got[number] = time.monotonic()

    def pass_on(self) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][1] > _SAME_MOMENT:
            number, when = self._waiting.popleft()
            if number not in self._got or self._got[number] < when - _SAME_MOMENT:
                with suppress(OSError):
                    os.kill(self._pid, number)

    def _receive(self, number: int, _: object) -> None:
        # A terminal signals the program as well as us, which is known even without ptrace.
        if not (number in _FROM_TERMINAL and _in_foreground()):
            self._waiting.append((number, time.monotonic()))


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
