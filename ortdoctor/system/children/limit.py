"""When a child must be ended: at its timeout, or at the command's deadline."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ortdoctor.facts.snapshot.process import Ending
from ortdoctor.support.deadline import Deadline


class Limit:
    def __init__(self, timeout: float, deadline: Deadline) -> None:
        self._timeout = Deadline(timeout)
        self._deadline = deadline

    @property
    def remaining(self) -> float:
        return min(self._timeout.remaining, self._deadline.remaining)

    @property
    def is_cancelled(self) -> bool:
        return self._deadline.is_cancelled

    def shortened(self, seconds: float) -> Limit:
        """A limit with a timeout that starts now, under the same deadline."""
        return Limit(seconds, self._deadline)

    def reached(self) -> Ending | None:
        if self._deadline.passed:
            return "deadline"
        return "timed-out" if self._timeout.passed else None


@contextmanager
def ended_by(end_tree: Callable[[], None]) -> Iterator[None]:
    """Calls `end_tree` on the way out, however that comes about."""
    try:
        yield
    finally:
        end_tree()
