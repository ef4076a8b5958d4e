"""Searches that are written as plain code, yet are pure functions of the snapshot.

A search is replayed from its start. It reads each trial from the snapshot, and raises `Untried` at
the first that is not there. The runner makes that trial; offline, the search just ends there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from ortdoctor.facts.snapshot.change import Change

T = TypeVar("T")


class Untried(Exception):
    def __init__(self, provider: str, change: Change) -> None:
        super().__init__(provider, change)
        self.provider, self.change = provider, change


def first_where(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The least number above `low` for which it holds, taking it that it does at `high`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def smallest_set(items: Sequence[T], suffices: Callable[[list[T]], bool]) -> list[T]:
    """A subset from which nothing can be left out, given that all suffice and none do not."""

    def trim(kept: list[T], rest: list[T]) -> list[T]:
        if not rest or (kept and suffices(kept)):
            return kept
        needed = first_where(lambda count: suffices([*kept, *rest[:count]]), 0, len(rest))
        return trim([rest[needed - 1], *kept], rest[: needed - 1])

    return trim([], list(items))
