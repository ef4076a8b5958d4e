"""The report as JUnit XML. It has a failure only for `fail`, and an error only for `unknown`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, ProviderResult, Report
from ortdoctor.output import text, wording
from ortdoctor.output.essentials import undecided_by
from ortdoctor.output.plan import plan_lines
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, style: Style) -> str:
    """All ASCII, so that no shell's redirection can spoil it."""
    cases = [
        *(_provider_case(report, result) for result in report.providers),
        _install_case(report),
        *_gap_cases(report),
    ]
    _add_plan(report, cases)
    totals = {"name": "ortdoctor", "tests": str(len(cases))}
    for attribute, tag in _COUNTED.items():
        totals[attribute] = str(sum(case.find(tag) is not None for case in cases))
    totals["time"] = f"{sum(float(case.attrib['time']) for case in cases):.3f}"

    suites = Element("testsuites", {k: v for k, v in totals.items() if k != "skipped"})
    suite = SubElement(suites, "testsuite", totals)
    properties = SubElement(suite, "properties")
    for name, value in (
        ("verdict", report.verdict),
        ("scope", report.scope),
        ("target", wording.headline(report.snapshot)),
    ):
        SubElement(properties, "property", name=name, value=plain(value))
    suite.extend(cases)
    whole = text.render(report, Style(style.verbose))
    SubElement(suite, "system-out").text = _block(whole.split("\n"))
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, "us-ascii").decode()}\n'


def _provider_case(report: Report, result: ProviderResult) -> Element:
    run = report.snapshot.run_of(result.name)
    case = _case("providers", result.name, run.child.seconds if run else 0)
    outcome = f"{providers.title(result.name)}: {wording.provider_outcome(report, result)}"
    findings = [each for each in report.findings if _concerns(each, result)]
    if _has_failed(result):
        cause = next((each for each in findings if each.severity == "error"), None)
        message = f"{outcome}: {cause.summary} [{cause.code}]" if cause else outcome
        _add(case, "failure", message, _details(report, findings), type=result.status)
    elif result.status != "works":
        _add(case, "skipped", outcome, _details(report, findings))
    return case


def _install_case(report: Report) -> Element:
    """Holds the errors that no failed provider shows. It is always there, for a CI's history."""
    case = _case("findings", "no other error")
    failed = list(filter(_has_failed, report.providers))
    errors = [
        finding
        for finding in report.findings
        if finding.severity == "error"
        and not finding.waived
        and not any(_concerns(finding, result) for result in failed)
    ]
    if errors:
        first = errors[0]
        message = f"{first.summary} [{first.code}]"
        _add(case, "failure", message, _details(report, errors), type=first.code)
    return case


def _add_plan(report: Report, cases: list[Element]) -> None:
    """It goes in the first failure, since few viewers show the suite's own output."""
    first = next((each for case in cases for each in case.iter("failure")), None)
    plan = _block(plan_lines(report, Style(verbose=True)))
    if plan and first is not None:
        first.text = f"{first.text}\n\n{plan}"


def _gap_cases(report: Report) -> Iterator[Element]:
    for gap in report.not_checked:
        case = _case("not-checked", gap.what)
        tag = "error" if gap in undecided_by(report) else "skipped"
        _add(case, tag, f"not checked: {gap.why}", ())
        yield case


def _has_failed(result: ProviderResult) -> bool:
    return wording.provider_mark(result) == "FAIL"


def _concerns(finding: Finding, result: ProviderResult) -> bool:
    return finding.subject == "install" and finding.provider in (None, result.name)


def _case(group: str, name: str, seconds: float = 0) -> Element:
    return Element(
        "testcase", classname=f"ortdoctor.{group}", name=plain(name), time=f"{seconds:.3f}"
    )


def _details(report: Report, findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield ""
        yield from text.finding_lines(finding, Style(), report)


def _add(case: Element, tag: str, message: str, details: Iterable[str], **more: str) -> None:
    """The message is repeated in the body, which is all that GitLab shows."""
    SubElement(case, tag, more, message=plain(message)).text = _block((message, *details))


def _block(lines: Iterable[str]) -> str:
    return "\n".join(map(plain, lines))
