from __future__ import annotations

import math
import time


class Deadline:
    """The moment by which the whole command must end."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._outer: Deadline | None = None

    def within(self, seconds: float) -> Deadline:
        """One that passes after this long, or when this one does."""
        inner = Deadline(seconds)
        inner._outer = self
        return inner

    @property
    def remaining(self) -> float:
        own = max(0.0, self._end - time.monotonic())
        return min(own, self._outer.remaining) if self._outer else own

    @property
    def passed(self) -> bool:
        return self.remaining == 0

    @property
    def is_cancelled(self) -> bool:
        return self._end == -math.inf

    def cancel(self) -> None:
        """Makes it pass now, which ends every probe that runs under it and starts no more."""
        self._end = -math.inf
