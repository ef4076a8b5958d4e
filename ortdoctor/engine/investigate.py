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
from ortdoctor.support.secret_names import names_a_secret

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
    blamed.update(filter(names_a_secret, environment))
    names: dict[str, str] = {}  # by each spelling of a value
    for name in sorted(blamed & environment.keys() - recorded.keys()):
        if len(environment[name]) >= _SHORTEST_SECRET:
            value = environment[name]
            names.update({each.lower(): name for each in (value, repr(value)[1:-1])})
    if not names:
        return snapshot
    longest_first = sorted(names, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE)

    def change(text: str, field: str) -> str:
        if field not in _OUTPUT_FIELDS:
            return text
        return pattern.sub(lambda match: "$" + names.get(match[0].lower(), "VARIABLE"), text)

    return map_texts(snapshot, change)
