"""Whether a model refuses the values of its inputs or their size, and which size it would take."""

from __future__ import annotations

from ortdoctor.diagnose.rules.model.trials import WHOLE, ModelTrials, with_model
from ortdoctor.diagnose.search import first_where
from ortdoctor.facts.snapshot.model import ModelFacts
from ortdoctor.support.record import record

_MOST_DIMENSIONS = 4
_USUAL_MULTIPLE = 64  # as networks that halve a picture several times need


@record
class SizeLimit:
    """On generated values, the model fails alike at the given size and runs at the other."""

    dimension: str
    given: int
    works: int
    is_most: bool  # it was seen to fail at the next size up


def values_are_at_fault(trials: ModelTrials) -> bool:
    return trials.passes(with_model(WHOLE, sizes={}))


def size_limit(model: ModelFacts, trials: ModelTrials, inputs: set[str]) -> SizeLimit | None:
    """`inputs` are those on which the failing node depends."""
    if not trials.fails_like(with_model(WHOLE, sizes={}), trials.failure):
        return None
    names = (name for feed in model.feeds if feed.name in inputs for name in feed.dimensions)
    free = [name for name in dict.fromkeys(names) if name]
    # A batch of one is seldom the trouble.
    free.sort(key=lambda name: -model.dimensions[name])
    for name in free[:_MOST_DIMENSIONS]:
        if limit := _limit_of(model, trials, name):
            return limit
    return None


def _limit_of(model: ModelFacts, trials: ModelTrials, name: str) -> SizeLimit | None:
    given = model.dimensions[name]

    def works(size: int) -> bool:
        return trials.passes(with_model(WHOLE, sizes={name: size}))

    # Two inputs may disagree on what is one size.
    others = [size for size in model.dimensions.values() if size > 1]
    rounded = (given // _USUAL_MULTIPLE + 1) * _USUAL_MULTIPLE
    for size in dict.fromkeys((1, *others[:_MOST_DIMENSIONS], given // 2, rounded)):
        if size and size != given and works(size):
            if size > given:
                return SizeLimit(name, given, size, is_most=False)
            most = first_where(lambda size: not works(size), size, given) - 1
            return SizeLimit(name, given, most, is_most=True)
    return None
