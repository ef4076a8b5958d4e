"""What is collected only once something has failed, and what is taken out again afterwards."""

from __future__ import annotations

import re

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.observe import guarded
from ortdoctor.collect.ownership.blame import with_ownership
from ortdoctor.collect.surroundings import with_surroundings
from ortdoctor.diagnose.failures import failures
from ortdoctor.diagnose.weighing import apply_rules
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.walk import map_texts

# The fields that hold what the target printed or raised.
_OUTPUT_FIELDS = ("stdout", "stderr", "message", "tail", "errors", "printed", "text", "traceback")
_SHORTEST_SECRET = 4


def investigate(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    inspection.progress("checking the files that the failure touched")
    snapshot = guarded("checksums", snapshot, lambda s: with_touched_files(inspection, s))
    return guarded("the surroundings", snapshot, lambda s: with_surroundings(inspection, s))


def with_touched_files(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    wanted = (None, *snapshot.required)
    failed = [each for each in failures(snapshot) if each.provider in wanted]
    return with_ownership(inspection, snapshot, [f for f in failed if f.ending != "unavailable"])


def without_culprits_values(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    """An error often repeats the value that it refuses, which may be a secret."""
    environment, recorded = inspection.target.environment, snapshot.environment or {}
    blamed = {name for finding in apply_rules(snapshot).findings for name in finding.about}
    for name in sorted(blamed & environment.keys() - recorded.keys()):
        if len(environment[name]) >= _SHORTEST_SECRET:
            snapshot = _without_value(snapshot, name, environment[name])
    return snapshot


def _without_value(snapshot: Snapshot, name: str, value: str) -> Snapshot:
    spellings = dict.fromkeys((value, repr(value)[1:-1], value.strip() or value))
    pattern = re.compile("|".join(map(re.escape, spellings)), re.IGNORECASE)

    def change(text: str, field: str) -> str:
        return pattern.sub(lambda _: f"${name}", text) if field in _OUTPUT_FIELDS else text

    return map_texts(snapshot, change)
