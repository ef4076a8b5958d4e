"""The parts of a report that a reader needs first. The rest is behind -v, or folded away."""

from __future__ import annotations

from ortdoctor.facts.report import Finding, ProviderResult, Report
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.errors import OWN_FAILURE


def essential_providers(report: Report) -> list[ProviderResult]:
    return [each for each in report.providers if not _is_unwanted(report, each.name)]


def essential_findings(report: Report) -> list[Finding]:
    """A note can explain a surprising pass, but beside an error it only distracts."""
    alarms = [each for each in report.findings if each.severity != "note"]
    if report.verdict == "fail":
        return alarms
    notes = [each for each in report.findings if each.severity == "note"]
    return alarms + [each for each in notes if not _is_unwanted(report, each.provider)]


def essential_gaps(report: Report) -> list[Gap]:
    """A gap limits a pass. A failure stands whatever else was left unchecked."""
    if report.verdict != "fail":
        return [x for x in report.not_checked if x.required or not _is_unwanted(report, x.provider)]
    # The reader must still hear that an option did nothing, or that the doctor itself broke.
    return [x for x in report.not_checked if x.what.startswith("--") or OWN_FAILURE in x.why]


def other_findings(report: Report) -> list[Finding]:
    essential = essential_findings(report)
    return [each for each in report.findings if each not in essential]


def other_gaps(report: Report) -> list[Gap]:
    essential = essential_gaps(report)
    return [each for each in report.not_checked if each not in essential]


def undecided_by(report: Report) -> list[Gap]:
    """The gaps that make the verdict `unknown`."""
    return [gap for gap in report.not_checked if gap.required and report.verdict == "unknown"]


def _is_unwanted(report: Report, provider: str | None) -> bool:
    """Whether it is a provider that does not work, and that nobody asked for."""
    return any(
        each.name == provider and not each.required and each.status != "works"
        for each in report.providers
    )
