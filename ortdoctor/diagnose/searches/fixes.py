"""Tries each fix that can be tried, and then those of the faults that it uncovers."""

from __future__ import annotations

from ortdoctor.diagnose.fix_trials import Chain, follow_fixes
from ortdoctor.diagnose.search import Experiment, Order, search, trying_a_fix
from ortdoctor.facts.snapshot.root import Snapshot

_latest: list[tuple[Snapshot, Chain]] = []


def fixes_so_far(snapshot: Snapshot) -> Chain:
    """Several searches ask this of one snapshot in each round, and it applies every rule."""
    for known, chain in _latest:
        if known is snapshot:
            return chain
    chain = follow_fixes(snapshot)
    _latest[:] = [(snapshot, chain)]
    return chain


@search(order=Order.FIXES, progress=trying_a_fix, side_by_side=True)
def untried_fixes(snapshot: Snapshot) -> list[Experiment]:
    return fixes_so_far(snapshot).wanted
