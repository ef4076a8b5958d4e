"""Joins the diagnoses of several models. The rules know of one, and see each in its own view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ortdoctor.diagnose.weighing import in_order
from ortdoctor.facts.report import Finding, Report, Verdict
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.paths import base_name


def with_more_models(first: Report, diagnose: Callable[[Snapshot], Report]) -> Report:
    """`first` is the report on the install and the first model."""
    snapshot = first.snapshot
    assert snapshot.model
    views = snapshot.model_views()
    paths = [snapshot.model.path, *(each.model.path for each in snapshot.more_models)]
    names = list(map(base_name, paths))
    if len(set(names)) < len(names):
        names = paths

    # What a report would say with no model at all is about the install, and is said only once.
    plain = diagnose(replace(views[0], model=None, gaps=()))
    findings = [_named(each, names[0], paths[0]) for each in first.findings]
    gaps = [_gap_of(gap, names[0]) for gap in first.not_checked]
    failures = list(first.failures)
    verdicts = {first.verdict}
    for index, view in enumerate(views, 1):
        report, suffix = diagnose(view), f":{index + 1}"
        verdicts.add(report.verdict)
        for finding in report.findings:
            if finding.subject == "model" or _is_of_a_run(finding, report):
                explains = tuple(each + suffix for each in finding.explains)
                finding = replace(finding, explains=explains)
                findings.append(_named(finding, names[index], paths[index]))
        for failure in report.failures:
            if failure.source == "model":
                failures.append(replace(failure, id=failure.id + suffix))
        own_gaps = [gap for gap in report.not_checked if gap not in plain.not_checked]
        gaps += [_gap_of(gap, names[index]) for gap in own_gaps]
    return replace(
        first,
        verdict=_worst(verdicts),
        findings=tuple(in_order(findings)),
        not_checked=tuple(dict.fromkeys(gaps)),
        failures=tuple(failures),
    )


def _is_of_a_run(finding: Finding, report: Report) -> bool:
    """A fault of the install, such as a missing locale, may show only with this model."""
    own = {failure.id for failure in report.failures if failure.source == "model"}
    return bool(finding.explains) and own.issuperset(finding.explains)


def _worst(verdicts: set[Verdict]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    return "unknown" if "unknown" in verdicts else "pass"


def _named(finding: Finding, name: str, path: str) -> Finding:
    if finding.subject != "model":
        return finding
    summary = finding.summary if name in finding.summary else f"{name}: {finding.summary}"
    fixes = tuple(replace(fix, summary=f"for {name}, {fix.summary}") for fix in finding.fixes)
    about = tuple(dict.fromkeys((*finding.about, path)))
    return replace(finding, summary=summary, about=about, fixes=fixes)


def _gap_of(gap: Gap, name: str) -> Gap:
    return replace(gap, what=gap.what.replace("the model", name, 1))
