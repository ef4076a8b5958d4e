"""How long a model takes. All times are in seconds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from ortdoctor.support.record import record

_FEWEST_ROUNDS, _ROUNDS_FOR_AN_EXCEPTION = 7, 12
_ALWAYS_BY, _USUALLY_BY = 1.15, 1.3


@record
class Setting:
    """One session option, or one option of the provider."""

    name: str
    value: str
    is_providers: bool = False


@record
class Measure:
    provider: str
    creation: tuple[float, ...]
    first_run: tuple[float, ...]
    steady: tuple[float, ...]  # for each round, the median of its runs
    fastest: float  # of all single runs
    setting: Setting | None = None

    def times_slower(self, other: Measure) -> float:
        """Two measures of one child ran in the same rounds, so each round gives a ratio."""
        return median(self._ratios(other))

    def is_clearly_slower(self, other: Measure) -> bool:
        """Noise slows some rounds, but not nearly all, and it spares the fastest run."""
        ratios = sorted(self._ratios(other))
        if len(ratios) < _FEWEST_ROUNDS:
            return False
        least = ratios[1] if len(ratios) >= _ROUNDS_FOR_AN_EXCEPTION else ratios[0]
        is_steady = least >= _ALWAYS_BY and self.fastest >= _ALWAYS_BY * other.fastest
        return is_steady and median(ratios) >= _USUALLY_BY

    def _ratios(self, other: Measure) -> list[float]:
        pairs = zip(self.steady, other.steady, strict=False)
        return [ours / theirs for ours, theirs in pairs if theirs > 0]


@record
class Profile:
    """Where a session with a provider spent its time. The shares are of the time in all nodes."""

    cpu_share: float
    copy_share: float
    parts: int  # the stretches of the graph that the provider runs
    splitters: Mapping[str, int] = field(default_factory=dict)  # the CPU's nodes between those


@record
class Timing:
    """One child's work: the CPU against a provider, or a provider against a setting of its own."""

    reference: Measure
    contender: Measure | None = None
    profile: Profile | None = None


def median(values: list[float] | tuple[float, ...]) -> float:
    """`statistics` would add its import to every check."""
    ordered = sorted(values) or [0.0]
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
