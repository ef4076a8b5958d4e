"""Tries each fix that can be tried, and then those of the faults that it uncovers."""

from __future__ import annotations

from ortdoctor.diagnose.fix_trials import follow_fixes
from ortdoctor.diagnose.search import Experiment, Order, search, trying_a_fix
from ortdoctor.facts.snapshot.root import Snapshot


@search(order=Order.FIXES, progress=trying_a_fix, side_by_side=True)
def untried_fixes(snapshot: Snapshot) -> list[Experiment]:
    return follow_fixes(snapshot).wanted
