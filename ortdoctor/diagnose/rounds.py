"""Which trials to make next, of all that the searches want."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ortdoctor.diagnose.search import Experiment, Order, Search, Untried
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.errors import own_failure


@dataclass
class Round:
    experiments: list[Experiment] = field(default_factory=list)  # which may run side by side
    progress: str = ""
    gaps: list[Gap] = field(default_factory=list)


def next_round(snapshot: Snapshot, searches: Sequence[Search]) -> Round:
    """`searches` are in their order. With no experiments in the round, all have ended."""
    result = Round()
    first: Search | None = None
    for search in searches:
        if first and not (first.side_by_side and search.order == first.order):
            break
        if first and not search.side_by_side:
            continue
        try:
            wanted = list(_untried(snapshot, search))
            if wanted and first is None:
                result.progress, first = search.progress(snapshot, wanted[0]), search
        except Exception as error:  # one faulty search must not cost the report, nor allow a pass
            what = f"the search {search.wanted.__name__}"
            result.gaps.append(Gap(what, own_failure(error), required=True))
            continue
        if not search.side_by_side:
            wanted = wanted[:1]
        for experiment in wanted:
            if experiment not in result.experiments:
                result.experiments.append(experiment)
    return result


def cut_short(snapshot: Snapshot, searches: Sequence[Search]) -> Iterator[Gap]:
    """How far each search has got that still wants a trial."""
    for search in searches:
        wanted = next(_untried(snapshot, search), None)
        if wanted and search.unfinished:
            yield search.unfinished(snapshot)
        elif wanted:
            why = f"the deadline passed at this step: {search.progress(snapshot, wanted)}"
            yield Gap("some fixes" if search.order == Order.FIXES else "the exact cause", why)


def _untried(snapshot: Snapshot, search: Search) -> Iterator[Experiment]:
    """No experiment is made twice, so a search that keeps asking for one still ends."""
    wanted = []
    try:
        for experiment in search.wanted(snapshot):
            wanted.append(experiment)
    except Untried as untried:
        wanted.append(untried.experiment)
    return (each for each in wanted if snapshot.trial_of(*each) is None)
