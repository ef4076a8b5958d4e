"""Passes a signal that was sent to the doctor on to the program, unless that has had it too."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

if sys.platform == "win32":
    raise ImportError("not for Windows")

_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)
_NAMED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
_REAL_TIME = range(getattr(signal, "SIGRTMIN", 1), getattr(signal, "SIGRTMAX", 0) + 1)
_PASSED_ON = (*_FROM_TERMINAL, *_NAMED, signal.SIGABRT, *_REAL_TIME)
_SAME_MOMENT = 0.2  # seconds; `timeout` and systemd signal a whole group of processes
_HINT_SECONDS = 1.5


class Relay:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._waiting: deque[tuple[int, float]] = deque()
        self._got: dict[int, float] = {}
        self._ctrl_c_times: list[float] = []
        self._heeds_ctrl_c = self._has_hinted = False
        self.interrupted: str | None = None  # the name of the last signal that asked us to end

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = _PASSED_ON if threading.current_thread() is threading.main_thread() else ()
        was_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        self._heeds_ctrl_c = not was_ignored  # as a shell has it for a job in the background
        earlier = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def program_got(self, number: int) -> None:
        """From anyone but us."""
        self._got[number] = time.monotonic()

    @property
    def must_kill(self) -> bool:
        return len(self._ctrl_c_times) > 1

    def hint_at_second_ctrl_c(self) -> None:
        times = self._ctrl_c_times
        if times and not self._has_hinted and time.monotonic() - times[0] > _HINT_SECONDS:
            self._has_hinted = True
            with suppress(OSError):
                if os.isatty(2):
                    os.write(2, b"\nortdoctor: Ctrl-C again kills the program, and reports\n")

    def pass_on(self, before_ending: Callable[[], None]) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][1] > _SAME_MOMENT:
            number, when = self._waiting.popleft()
            if number not in self._got or self._got[number] < when - _SAME_MOMENT:
                if number in (signal.SIGINT, signal.SIGTERM):
                    before_ending()
                with suppress(OSError):
                    os.kill(self._pid, number)

    def _receive(self, number: int, _: object) -> None:
        now, times = time.monotonic(), self._ctrl_c_times
        if number == signal.SIGINT and self._heeds_ctrl_c:
            self.interrupted = "SIGINT"
            if not times or now - times[-1] > _SAME_MOMENT:
                times.append(now)
        elif number == signal.SIGTERM:
            self.interrupted = self.interrupted or "SIGTERM"
        # A terminal signals the program as well as us, which is known even without ptrace.
        if not (number in _FROM_TERMINAL and _in_foreground()):
            self._waiting.append((number, now))


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def hearing_of_children() -> Iterator[None]:
    """While SIGCHLD is ignored, the system throws away each child's exit code."""
    is_ignored = signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
    if not is_ignored or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
