"""Searches that are written as plain code, yet are pure functions of the snapshot.

A search is replayed from its start. It reads each trial from the snapshot, and yields the
experiments that it wants next, or raises `Untried` at the first that is not there. The engine makes
those trials and asks again; offline, the search just ends there.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.record import record

T = TypeVar("T")


class Experiment(NamedTuple):
    provider: str
    change: Change


class Order(enum.IntEnum):
    """A search gets its turn once no earlier one wants anything. Equals share their rounds."""

    FIXES = enum.auto()
    SURROUNDINGS = enum.auto()
    SETTINGS = enum.auto()
    MODEL = enum.auto()
    IMPORTS = enum.auto()
    RERUN = enum.auto()


Wanted = Callable[[Snapshot], Iterable[Experiment]]
Progress = Callable[[Snapshot, Experiment], str]
Unfinished = Callable[[Snapshot], Gap]


@record
class Search:
    wanted: Wanted
    order: Order
    progress: Progress  # what the user is told while that experiment runs
    side_by_side: bool  # if not, each of its trials runs alone, and it is asked again after each
    unfinished: Unfinished | None = None  # says how far it got, if the deadline stops it


def search(
    *, order: Order, progress: Progress, side_by_side: bool, unfinished: Unfinished | None = None
) -> Callable[[Wanted], Search]:
    """Declares a search. Each one in `diagnose.rules` or `diagnose.searches` is found by itself."""
    return lambda wanted: Search(wanted, order, progress, side_by_side, unfinished)


def trying_a_fix(snapshot: Snapshot, experiment: Experiment) -> str:
    return f"trying a fix for {providers.title(experiment.provider)}"


class Untried(Exception):
    def __init__(self, provider: str, change: Change) -> None:
        super().__init__(provider, change)
        self.experiment = Experiment(provider, change)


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
