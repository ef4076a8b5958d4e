"""ORT's own add-ons, beside an older ORT than they were built for."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.installer import replace_ort_fix
from ortdoctor.diagnose.rules.program.errors import DEPENDENCY_MISMATCH
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot


@rule()
def add_on_needs_newer_ort(snapshot: Snapshot) -> Iterator[Finding]:
    """Only a warning, since ORT itself works and the program may not use the add-on."""
    python, runtime, version = snapshot.python, snapshot.runtime, snapshot.ort_version
    if python is None or runtime is None:
        return
    for add_on in python.add_ons:
        least = releases.release(add_on.least_ort)[:2]
        if releases.before(version, least):
            package = runtime.package or "onnxruntime"
            yield DEPENDENCY_MISMATCH.finding(
                f"{add_on.name} {add_on.version} needs ORT {add_on.least_ort} or later, "
                f"and this is {version}",
                confidence="suspected",
                about=[add_on.name, package],
                severity="warning",
                fixes=[replace_ort_fix(snapshot, "upgrade ORT", f"{package}>={add_on.least_ort}")],
            )
