"""Asks for the trials that tell which part of its surroundings makes a probe fail."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.leave_out import Reduction, Reproduction, reduce_failure
from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.rules.base import Layer
from ortdoctor.diagnose.rules.symptoms.surroundings import reproductions
from ortdoctor.diagnose.search import Experiment, Order, search
from ortdoctor.diagnose.searches.fixes import fixes_so_far
from ortdoctor.diagnose.weighing import is_last_resort
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap

# Nothing around a target stands in for a package, or makes up for the wrong one.
_NEEDS_NO_SEARCH = (
    "ort-not-installed",
    "provider-not-in-build",
    "conflicting-packages",
    "preload-fails",
)


def _open_searches(snapshot: Snapshot) -> Iterator[Reduction]:
    findings: list[Finding] | None = None
    for failure, reproduction in reproductions(snapshot):
        if findings is None:
            findings = fixes_so_far(snapshot).findings
        own = [f for f in findings if failure in f.explains and f.severity == "error"]
        if own and not _is_settled(own, reproduction):
            is_known = all(_names_a_cause(f) and f.code != "files-damaged" for f in own)
            reduction = reduce_failure(snapshot, reproduction, persist=not is_known)
            if reduction.wanted:
                yield reduction


def _is_settled(findings: list[Finding], reproduction: Reproduction) -> bool:
    for finding in findings:
        is_cured = any(fix.tried == "worked" for fix in finding.fixes)
        layer = all_codes()[finding.code].layer
        # A way round an unexplained failure, such as one thread, leaves its cause open.
        if is_cured and finding.about and layer != Layer.UNEXPLAINED:
            return True
        if not _names_a_cause(finding):
            continue
        is_of_device = layer in (Layer.DRIVER, Layer.DEVICE)
        is_of_one_provider = finding.provider is not None and reproduction.base.model is None
        if is_of_device or is_of_one_provider or finding.code in _NEEDS_NO_SEARCH:
            return True
    return False


def _names_a_cause(finding: Finding) -> bool:
    return finding.confidence != "suspected" and not is_last_resort(finding)


def _progress(snapshot: Snapshot, experiment: Experiment) -> str:
    reduction = next(_open_searches(snapshot))
    left = len(reduction.suspects) or reduction.candidates
    return f"leaving things out, trial {reduction.trials + 1}: {left} suspected"


def _unfinished(snapshot: Snapshot) -> Gap:
    reduction = next(_open_searches(snapshot))
    why = f"the deadline passed at trial {reduction.trials + 1}; {reduction.how_far}"
    return Gap("which variable, file or limit causes the failure", why)


@search(order=Order.SURROUNDINGS, progress=_progress, side_by_side=False, unfinished=_unfinished)
def what_to_leave_out(snapshot: Snapshot) -> Iterator[Experiment]:
    return (each.wanted for each in _open_searches(snapshot) if each.wanted)
