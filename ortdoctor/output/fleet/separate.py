"""Finds the facts that tell failing machines from passing ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from ortdoctor.support.record import record

Key = tuple[str, str]  # an area and a fact's name
Facts = Mapping[Key, str]
Test = Literal["is", "is not", "at most", "at least"]

LEAST_CONTRAST = 0.5
_NUMBERED = re.compile(r"\d{1,20}(\.\d{1,20})*(?![\da-f])")


@record
class Separation:
    """A test of one fact, and on how many machines of each side it holds."""

    area: str
    name: str
    test: Test
    value: str | None  # None: the machine does not have it
    failing: int
    of_failing: int
    passing: int
    of_passing: int
    usual: str | None = None  # the commonest value on the passing machines

    @property
    def contrast(self) -> float:
        return self.failing / self.of_failing - self.passing / self.of_passing


class Tally:
    """How often each fact has each value, among the machines that collected its area."""

    def __init__(self) -> None:
        self.values: dict[Key, Counter[str | None]] = {}
        self._areas: Counter[str] = Counter()

    def add(self, facts: Facts, areas: Sequence[str]) -> None:
        self._areas.update(areas)
        for key, value in facts.items():
            self.values.setdefault(key, Counter())[value] += 1

    def of(self, key: Key) -> Counter[str | None]:
        counts = Counter(self.values.get(key))
        counts[None] = self._areas[key[0]] - counts.total()
        return +counts


def separations(failing: Tally, passing: Tally) -> Iterator[Separation]:
    """The best test of each fact, where it is good enough."""
    for key in {**failing.values, **passing.values}:
        bad, good = failing.of(key), passing.of(key)
        if bad and good:
            # Of equals the first is kept, and the plainest tests come first.
            best = max(_tests(key, bad, good), key=lambda each: round(each.contrast, 9))
            if best.contrast >= LEAST_CONTRAST:
                yield best


def _tests(key: Key, bad: Counter[str | None], good: Counter[str | None]) -> Iterator[Separation]:
    all_bad, all_good, usual = bad.total(), good.total(), good.most_common(1)[0][0]

    def holds(test: Test, value: str | None, failing: int, passing: int) -> Separation:
        return Separation(*key, test, value, failing, all_bad, passing, all_good, usual)

    for value, count in bad.items():
        yield holds("is", value, count, good[value])
    ordered = _in_order([*{**bad, **good}])
    below_bad = below_good = 0
    for value in ordered:
        if bad[value]:
            yield holds("at least", value, all_bad - below_bad, all_good - below_good)
        below_bad, below_good = below_bad + bad[value], below_good + good[value]
        if bad[value]:
            yield holds("at most", value, below_bad, below_good)
    for value, count in good.items():
        yield holds("is not", value, all_bad - bad[value], all_good - count)


def _in_order(values: Sequence[str | None]) -> list[str]:
    """Versions and sizes, from the lowest. Empty unless every value is one."""
    numbered = {}
    for value in values:
        found = _NUMBERED.match(value or "")
        if value is None or found is None:
            return []
        numbered[value] = [int(part[:20]) for part in re.findall(r"\d+", value)]
    return sorted(numbered, key=numbered.__getitem__)
