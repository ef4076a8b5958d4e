"""Finds a run that works, and then the least that must be left out to get it.

This is the method alone. It knows neither what the candidates are nor how a trial is made.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Sequence
from typing import Generic, TypeVar

from ortdoctor.diagnose.search import smallest_set

T = TypeVar("T")

# How many times the search may stop to find something that the target cannot do without.
MOST_NEEDS = 3
_FEW = 4  # A group is worth its own trial if it is at most one part in this many.


class Result(enum.Enum):
    """How a trial ended, beside the failure that is being explained."""

    WORKS = enum.auto()
    FURTHER = enum.auto()  # it got past that failure, and met another
    SAME = enum.auto()
    OTHER = enum.auto()  # it failed in another way, perhaps for want of what was left out


class Reducer(Generic[T]):
    """`without(items)` gives the result of a trial that leaves those out, or raises to get one."""

    def __init__(
        self,
        candidates: Sequence[T],
        without: Callable[[list[T]], Result],
        likely: Collection[T] = (),
    ) -> None:
        """`likely` are a few that are worth a trial of their own before the rest are halved."""
        self._likely = likely
        self._candidates = list(candidates)
        self._without = without
        self._cure: list[T] = []  # the fewest so far without which it gets on
        self.barest: list[T] = []  # the most that a run which worked was seen to do without
        self._too_few: list[list[T]] = []

    @property
    def suspects(self) -> list[T]:
        """What the search has come down to so far; none until some run has got past the failure."""
        cleared: list[T] = []
        for items in self._too_few:
            if len(items) > len(cleared) and items == self._cure[: len(items)]:
                cleared = items
        return self._cure[len(cleared) :]

    def culprits(self, supplies: Collection[T] = (), *, persist: bool = True) -> list[T]:
        """The fewest to leave out, or none. Of two that would do, the earlier is chosen.

        `supplies` are those that the target probably needs, which stay at first. Without `persist`
        the search ends if the barest run fails.
        """
        spare = [each for each in self._candidates if each not in supplies]
        starts = [spare, self._candidates] if persist else [spare]
        for items in filter(None, starts):
            if self._without(items) is Result.WORKS:
                return self._fewest(items)
        if not (persist and self._candidates):
            return []

        passes_first_fault: list[T] = []
        items = spare if spare and self._without(spare) is not Result.SAME else self._candidates
        for _ in range(MOST_NEEDS):
            if not items or self._without(items) is Result.SAME:
                break
            if self._without(items) is Result.WORKS:
                return self._fewest(items)
            telling = smallest_set(items, lambda some: self._without(some) is not Result.SAME)
            result = self._without(telling)
            if result is Result.WORKS:
                return telling
            if result is Result.FURTHER:
                passes_first_fault = telling
                break
            items = [each for each in items if each not in telling]
        else:
            if items and self._without(items) is Result.WORKS:
                return self._fewest(items)
        return passes_first_fault

    def accomplices(self, others: list[T]) -> list[T]:
        """Of `others`, those that could go in place of the culprits, which do no harm alone."""
        if not others or self._without(others) is not Result.WORKS:
            return []
        return smallest_set(others, lambda some: self._without(some) is Result.WORKS)

    def _fewest(self, items: list[T]) -> list[T]:
        self._cure = self.barest = items

        def suffices(some: list[T]) -> bool:
            if self._without(some) is not Result.WORKS:
                self._too_few.append(some)
                return False
            self._cure = min(some, self._cure, key=len)
            return True

        few = [each for each in items if each in self._likely]
        if few and len(few) * _FEW <= len(items) and suffices(few):
            items = few
        fewest = smallest_set(items, suffices)
        # Halving may keep one that only makes up for another, such as an import of a hidden file.
        for item in list(fewest):
            rest = [each for each in fewest if each != item]
            if rest and suffices(rest):
                fewest = rest
        return fewest
