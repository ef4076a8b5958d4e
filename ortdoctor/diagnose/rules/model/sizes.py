"""Whether a model refuses the values of its inputs or their size, and which size it would take."""

from __future__ import annotations

from ortdoctor.diagnose.rules.model.nodes import Culprit
from ortdoctor.diagnose.rules.model.trials import WHOLE, ModelTrials, with_model
from ortdoctor.diagnose.search import first_where
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.model import ModelFacts
from ortdoctor.support.record import record

_MOST_DIMENSIONS, _MOST_GUESSES = 4, 3
_USUAL_MULTIPLE = 64  # as networks that halve a picture several times need


@record
class SizeLimit:
    """On generated values, the model fails alike at the given size and runs at the other."""

    dimension: str
    given: int
    works: int
    is_most: bool  # the next size down works too, and the next one up does not


def values_are_at_fault(trials: ModelTrials) -> bool:
    return trials.passes(with_model(WHOLE, sizes={}))


def size_limit(model: ModelFacts, trials: ModelTrials, culprit: Culprit) -> SizeLimit | None:
    if not trials.fails_like(with_model(WHOLE, sizes={}), trials.failure):
        return None
    sources = {name for value in culprit.inputs for name in value.from_inputs}
    names = (name for feed in model.feeds if feed.name in sources for name in feed.dimensions)
    free = [name for name in dict.fromkeys(names) if name]
    # A batch of one is seldom the trouble.
    free.sort(key=lambda name: -model.dimensions[name])
    # What the node wants is often the size of its other operand, or of another input.
    near = [size for value in culprit.inputs for size in value.shape]
    for name in free[:_MOST_DIMENSIONS]:
        others = {*near, *model.dimensions.values()} - {0, 1, model.dimensions[name]}
        guesses = sorted(others, reverse=True)[:_MOST_GUESSES]
        if limit := _limit_of(trials, name, model.dimensions[name], guesses):
            return limit
    return None


def _limit_of(trials: ModelTrials, name: str, given: int, guesses: list[int]) -> SizeLimit | None:
    def works(size: int) -> bool:
        return trials.passes(with_model(WHOLE, sizes={name: size}))

    rounded = (given // _USUAL_MULTIPLE + 1) * _USUAL_MULTIPLE
    # A guess far above what was given could fill the memory.
    sizes = (*(size for size in guesses if size <= 16 * rounded), 1, given // 2, rounded)
    for size in dict.fromkeys(sizes):
        if size in (0, given) or not works(size):
            continue
        if size > given or (size > 1 and not works(size - 1)):
            return SizeLimit(name, given, size, is_most=False)
        if not works(size + 1):
            return SizeLimit(name, given, size, is_most=True)
        most = first_where(lambda size: not works(size), size + 1, given) - 1
        return SizeLimit(name, given, most, is_most=True)
    return None


def size_evidence(size: SizeLimit) -> str:
    text = f"the model runs with {size.dimension}={size.works}"
    return f"{text}, and not with {size.works + 1}" if size.is_most else text


def size_fix(size: SizeLimit) -> Fix:
    takes = f"at most {size.works}" if size.is_most else str(size.works)
    return Fix(f"cut or pad the inputs so that {size.dimension} is {takes}", tried="worked")
