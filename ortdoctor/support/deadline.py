from __future__ import annotations

import math
import time


class Deadline:
    """The moment by which the whole command must end."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def passed(self) -> bool:
        return self.remaining == 0

    @property
    def is_cancelled(self) -> bool:
        return self._end == -math.inf

    def cancel(self) -> None:
        """Makes it pass now, which ends every probe that runs under it and starts no more."""
        self._end = -math.inf
