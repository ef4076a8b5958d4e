"""Several fixes that each shorten one list of folders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.diagnose.rules.common.path_lists import entries_of
from ortdoctor.diagnose.rules.common.shell import variable_fix
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable


def without_dropped_entries(snapshot: Snapshot, fixes: Sequence[Fix]) -> list[Fix]:
    """Each sets the whole list, so a later one would put back what an earlier one took off."""
    _, separator = library_path_variable(snapshot.target.platform.system)
    dropped: dict[str, set[str]] = {}
    result = []
    # A list that is set afresh would also lose the folders that were put before it.
    for fix in sorted(fixes, key=lambda each: any(s.kind == "prepend" for s in each.steps)):
        if len(fix.steps) == 1 and fix.steps[0].kind in ("set", "unset"):
            name, value = fix.steps[0].variable or "", fix.steps[0].value
            entries = [] if value is None else value.split(separator)
            gone = dropped.setdefault(name, set())
            kept = [entry for entry in entries if entry not in gone]
            gone |= set(entries_of(snapshot, name)) - set(entries)
            if kept != entries:
                shorter = variable_fix(snapshot, fix.summary, name, separator.join(kept) or None)
                fix = replace(shorter, tried=fix.tried)
        result.append(fix)
    return result
