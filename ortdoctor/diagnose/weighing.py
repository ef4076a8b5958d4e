"""Applies the rules to one snapshot, and weighs what they find."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.diagnose.cures import with_cures
from ortdoctor.diagnose.explaining import explains
from ortdoctor.diagnose.failures import failures
from ortdoctor.diagnose.registry import all_codes, all_rules
from ortdoctor.diagnose.rules.base import Layer, Rule
from ortdoctor.diagnose.rules.symptoms.execution import SILENT_FALLBACK
from ortdoctor.diagnose.unconfirmed import finding_for
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.errors import own_failure
from ortdoctor.support.paths import base_name

_SEVERITIES = ("error", "warning", "note")


class Ruling(NamedTuple):
    findings: list[Finding]
    excused: set[str]  # providers that fail only for want of a device, under --no-device
    gaps: list[Gap]
    failures: list[Failure]
    unconfirmed: list[Failure]  # those that no rule explained


def apply_rules(snapshot: Snapshot) -> Ruling:
    gaps: list[Gap] = []
    found: list[tuple[Rule, Finding]] = []
    for rule in all_rules():
        with _guarded(f"the rule {rule.check.__name__}", gaps):
            found += [(rule, finding) for finding in rule.check(snapshot)]
    cures = [finding for rule, finding in found if rule.by_experiment]
    found = [pair for pair in found if not pair[0].by_experiment and _applies(pair[1], snapshot)]
    found = [pair for pair in found if not _superseded(pair[1], found)]

    findings = [_observed_wins(f, snapshot) for rule, f in found if not rule.last_resort]
    errors = [finding for finding in findings if finding.severity == "error"]
    excused = {run.provider for run in snapshot.runs if _is_excused(run, errors, snapshot)}
    failed: list[Failure] = []
    unconfirmed = []
    with _guarded("the list of failures", gaps):
        failed = failures(snapshot)
        findings = with_cures(findings, cures, failed, snapshot)
        last_resorts = [finding for rule, finding in found if rule.last_resort]
        needed = _left_over(failed, findings, excused, snapshot)
        findings += [
            finding
            for finding in last_resorts
            if any(explains(finding, failure, snapshot) for failure in needed)
        ]
    for failure in failed:
        with _guarded(f"the failure {failure.id}", gaps):
            if _left_over([failure], findings, excused, snapshot):
                unconfirmed.append(failure)
                finding = finding_for(snapshot, failure)
                if finding and not _superseded(finding, found):
                    findings.append(finding)
    with _guarded("which finding explains which failure", gaps):
        findings = _merged(_with_failures(finding, failed, snapshot) for finding in findings)
    weighed = in_order(_weighed(finding, failed, snapshot) for finding in findings)
    findings = [_with_cause(finding, weighed) for finding in weighed]
    return Ruling(findings, excused, gaps, failed, unconfirmed)


@contextmanager
def _guarded(what: str, gaps: list[Gap]) -> Iterator[None]:
    """A fault of our own must not cost the report, nor allow a pass."""
    try:
        yield
    except Exception as error:
        gaps.append(Gap(what, own_failure(error), required=True))


def _left_over(
    failed: Sequence[Failure], findings: Sequence[Finding], excused: set[str], snapshot: Snapshot
) -> list[Failure]:
    """The failures that none of the findings explains."""
    left = []
    for failure in failed:
        causes = list(findings)
        if failure.source == "probe" and failure.provider not in excused:
            # What --no-device passes over must not hide a failure that it does not excuse.
            causes = [each for each in causes if not _is_waved_through(each, snapshot)]
        if not any(explains(cause, failure, snapshot) for cause in causes):
            left.append(failure)
    return left


def _with_failures(finding: Finding, failed: Sequence[Failure], snapshot: Snapshot) -> Finding:
    explained = (failure.id for failure in failed if explains(finding, failure, snapshot))
    return replace(finding, explains=tuple(explained))


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """One fault is one finding, however many errors it raised."""
    by_identity: dict[object, Finding] = {}
    for number, finding in enumerate(findings):
        key: object = number
        if finding.subject == "program":
            key = (finding.code, finding.provider, finding.about)
        earlier = by_identity.setdefault(key, finding)
        if earlier is not finding:
            worse = min(earlier, finding, key=lambda each: _SEVERITIES.index(each.severity))
            explained = tuple(dict.fromkeys((*earlier.explains, *finding.explains)))
            by_identity[key] = replace(worse, explains=explained)
    return list(by_identity.values())


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    def place(finding: Finding) -> tuple[object, ...]:
        return (
            _SEVERITIES.index(finding.severity),
            finding.waived,
            # A guess at what lies behind a fault must not come before that fault.
            finding.behind is not None and finding.confidence == "suspected",
            _layer(finding),
            finding.caused_by is not None,
            finding.behind is not None,
            finding.provider is not None,
            finding.confidence == "suspected",
        )

    return sorted(findings, key=place)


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
        (finding.code in rule.supersedes or _restated(finding, rule, other))
        and other is not finding
        and other.provider in (None, finding.provider)
        and other.subject in ("program", finding.subject)
        and _SEVERITIES.index(other.severity) <= _SEVERITIES.index(finding.severity)
        for rule, other in found
    )


def _restated(finding: Finding, rule: Rule, other: Finding) -> bool:
    names = set(map(base_name, finding.about))
    return finding.code in rule.restates and not names.isdisjoint(map(base_name, other.about))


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


def _with_cause(finding: Finding, findings: Sequence[Finding]) -> Finding:
    """What stops a provider in a probe is why the user's program did not get it either."""
    if finding.subject != "program" or finding.code != SILENT_FALLBACK.name or finding.caused_by:
        return finding
    for other in findings:
        is_cause = other.subject == "install" and other.severity == "error"
        if is_cause and other.code != finding.code and other.provider in (None, finding.provider):
            return replace(finding, caused_by=other.code)
    return finding


def _weighed(finding: Finding, failed: Sequence[Failure], snapshot: Snapshot) -> Finding:
    optional = finding.subject != "program" and finding.provider not in (None, *snapshot.required)
    if finding.subject == "model" and snapshot.program:
        optional = False  # the program itself may have asked for that provider
    # No flag makes a note of what stopped the user's own program.
    own = [each for each in failed if each.id in finding.explains and each.pid is not None]
    is_fatal = any(each.ending in ("crash", "error") for each in own)
    if optional or (_is_waved_through(finding, snapshot) and not is_fatal):
        finding = replace(finding, severity="note")
    return replace(finding, waived=finding.code in snapshot.request.ignore)
