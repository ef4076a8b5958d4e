"""Applies the rules to one snapshot, and weighs what they find."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.diagnose.registry import all_codes, all_rules
from ortdoctor.diagnose.rules.base import Layer, Rule
from ortdoctor.diagnose.rules.symptoms.execution import SILENT_FALLBACK
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU, Gap
from ortdoctor.support.errors import own_failure

_SEVERITIES = ("error", "warning", "note")


class Ruling(NamedTuple):
    findings: list[Finding]
    excused: set[str]  # providers that fail only for want of a device, under --no-device
    gaps: list[Gap]


def apply_rules(snapshot: Snapshot) -> Ruling:
    found: list[tuple[Rule, Finding]] = []
    gaps = []
    for rule in all_rules():
        try:
            found += [(rule, finding) for finding in rule.check(snapshot)]
        except Exception as error:  # one faulty rule must not cost the report, nor allow a pass
            gaps.append(Gap(f"the rule {rule.check.__name__}", own_failure(error), required=True))
    found = [pair for pair in found if _applies(pair[1], snapshot)]
    found = [pair for pair in found if not _superseded(pair[1], found)]

    ordinary = [_observed_wins(f, snapshot) for rule, f in found if not rule.last_resort]
    errors = [finding for finding in ordinary if finding.severity == "error"]
    excused = {run.provider for run in snapshot.runs if _is_excused(run, errors, snapshot)}
    causes = [error for error in errors if not _is_waved_through(error, snapshot)]
    last_resorts = [
        finding
        for rule, finding in found
        if rule.last_resort
        and finding.provider not in excused
        and not any(_explains(cause, finding, snapshot) for cause in causes)
    ]
    # One that names a cause goes before one that has only the evidence to offer.
    named = [finding for finding in last_resorts if not is_last_resort(finding)]
    last_resorts = [
        finding
        for finding in last_resorts
        if finding in named or not any(_explains(cause, finding, snapshot) for cause in named)
    ]
    weighed = in_order(_weighed(finding, snapshot) for finding in (*ordinary, *last_resorts))
    return Ruling([_with_cause(finding, weighed) for finding in weighed], excused, gaps)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    def place(finding: Finding) -> tuple[object, ...]:
        return (
            _SEVERITIES.index(finding.severity),
            finding.waived,
            _layer(finding),
            finding.caused_by is not None,
            finding.behind is not None,
            finding.provider is not None,
            finding.confidence == "suspected",
        )

    return sorted(findings, key=place)


def is_unexplained(finding: Finding) -> bool:
    return _layer(finding) == Layer.UNEXPLAINED and finding.severity == "error"


def is_last_resort(finding: Finding) -> bool:
    """Whether it names only a symptom."""
    return _layer(finding) == Layer.UNEXPLAINED or finding.code == SILENT_FALLBACK.name


def _layer(finding: Finding) -> Layer:
    return all_codes()[finding.code].layer


def _applies(finding: Finding, snapshot: Snapshot) -> bool:
    """What a provider would need is beside the point while the build does not have it."""
    run = snapshot.run_of(finding.provider or "")
    absent = run is not None and run.status == "unavailable" and finding.subject == "install"
    return not (absent and Layer.LINKING <= _layer(finding) <= Layer.DEVICE)


def _superseded(finding: Finding, found: Sequence[tuple[Rule, Finding]]) -> bool:
    return any(
        finding.code in rule.supersedes
        and other is not finding
        and other.provider in (None, finding.provider)
        and other.subject in ("program", finding.subject)
        and _SEVERITIES.index(other.severity) <= _SEVERITIES.index(finding.severity)
        for rule, other in found
    )


def _observed_wins(finding: Finding, snapshot: Snapshot) -> Finding:
    """Nothing stops a provider that was seen to work."""
    run = snapshot.run_of(finding.provider or "")
    if (
        run
        and run.status == "works"
        and (finding.severity, finding.subject) == ("error", "install")
    ):
        return replace(finding, severity="warning")
    return finding


def _is_waved_through(finding: Finding, snapshot: Snapshot) -> bool:
    return finding.at_fault == "host" and snapshot.request.ignores_host


def _is_excused(run: ProviderRun, errors: Sequence[Finding], snapshot: Snapshot) -> bool:
    own = [error for error in errors if error.provider == run.provider]
    if not (run.failed and own and all(_is_waved_through(error, snapshot) for error in own)):
        return False
    if run.stage == "import":
        return False
    if run.status != "crash":
        return True
    # Only the crash that follows a failed search for the driver is known to be the host's doing.
    sought = run.child.trace.ends_in_search_for if run.child.trace else None
    library = nvidia_library(sought or "")
    return library is not None and library.family == "driver"


def _explains(cause: Finding, symptom: Finding, snapshot: Snapshot) -> bool:
    if symptom.subject == "program":
        is_guess = cause.subject == "model" and cause.confidence == "suspected"
        return not is_guess and _weighed(cause, snapshot).severity == "error"
    if cause.subject != symptom.subject:
        return False
    if cause.provider is not None:
        return cause.provider == symptom.provider
    # A fault of ORT as a whole explains nothing while ORT runs on the CPU.
    cpu = snapshot.run_of(CPU)
    return symptom.subject != "install" or cpu is None or cpu.failed


def _with_cause(finding: Finding, findings: Sequence[Finding]) -> Finding:
    """What stops a provider in a probe is why the user's program did not get it either."""
    if finding.subject != "program" or finding.code != SILENT_FALLBACK.name or finding.caused_by:
        return finding
    for other in findings:
        is_cause = other.subject == "install" and other.severity == "error"
        if is_cause and other.code != finding.code and other.provider in (None, finding.provider):
            return replace(finding, caused_by=other.code)
    return finding


def _weighed(finding: Finding, snapshot: Snapshot) -> Finding:
    optional = finding.subject == "install" and finding.provider not in (None, *snapshot.required)
    if optional or _is_waved_through(finding, snapshot):
        finding = replace(finding, severity="note")
    return replace(finding, waived=finding.code in snapshot.request.ignore)
