"""The phrases that every format for people shares."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.diagnose.rules.common.phrases import AT_STAGE, shortened
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix, ProviderResult, Report
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.words import counted, system_name

_TRIED = {
    "worked": "tried: it works",
    "helped": "tried: it clears this fault, but is not enough alone",
    "failed": "tried: it does not help",
}
_FAULTS = {"image": "a fault of the image", "host": "a fault of this host, not of the image"}
_STATUSES = {
    "fallback": "falls back to the CPU",
    "unavailable": "not in this build of ORT",
    "wrong-result": "computes wrong numbers",
}


def headline(snapshot: Snapshot) -> str:
    """What was checked, and why that."""
    target, runtime, python = snapshot.target, snapshot.runtime, snapshot.python
    name = (runtime and runtime.package) or "ONNX Runtime"
    what = " ".join(filter(None, (name, snapshot.ort_version))) if runtime else ""
    if runtime and runtime.cuda_version:
        what += f" (CUDA {runtime.cuda_version})"
    where = shortened(snapshot, target.path) + (f" in {target.root}" if target.root else "")
    if target.chosen_because:
        where += f" ({target.chosen_because})"
    platform = target.platform
    system = system_name(platform.system)
    parts = (
        f"{what} in {where}" if what else where,
        f"Python {python.version}" if python and python.version else None,
        " ".join(filter(None, (system, platform.machine, "musl" * (platform.libc == "musl")))),
    )
    return ", ".join(filter(None, parts))


def provider_mark(result: ProviderResult) -> str:
    if result.status == "works":
        return "ok"
    return "FAIL" if result.required and result.status != "not-checked" else "-"


def provider_outcome(report: Report, result: ProviderResult) -> str:
    run = report.snapshot.run_of(result.name)
    when = AT_STAGE[result.stage or "import"]
    if run is None or result.status == "not-checked":
        outcome = "not checked"
    elif result.status == "works":
        # No provider takes every operator, so one that leaves a canary to the CPU is healthy.
        outcome = f"{counted(len(run.ran_there or run.canaries), 'test model')} ran correctly"
    elif result.crash:
        outcome = f"crashes with {result.crash.title} {when}"
    elif result.status == "hang":
        outcome = f"hangs {when}"
    elif result.stage == "import" and any(x.code == "ort-not-installed" for x in report.findings):
        outcome = "ONNX Runtime is not installed"
    else:
        outcome = _STATUSES.get(result.status, f"fails {when}")
    return outcome if result.required else f"{outcome} (not required)"


def finding_tags(finding: Finding, report: Report) -> str:
    """Such as "proven" or "suspected, waived". What was plainly observed needs no tag."""
    tags = [] if finding.confidence == "observed" else [str(finding.confidence)]
    snapshot = report.snapshot
    is_image = snapshot.image or snapshot.target.root or snapshot.request.ignores_host
    if finding.at_fault and is_image:
        tags.append(_FAULTS[finding.at_fault])
    # The same words may stand above a note, in an error about a required provider.
    title = providers.title(finding.provider or "")
    is_optional = any(x.name == finding.provider and not x.required for x in report.providers)
    if is_optional and title not in finding.summary:
        tags.append(f"concerns {title}")
    if finding.waived:
        tags.append("waived")
    return ", ".join(tags)


def finding_context(finding: Finding) -> list[str]:
    """How it relates to the other findings."""
    lines = [f"this shows once {finding.behind} is fixed"] if finding.behind else []
    return lines + ([f"caused by {finding.caused_by}"] if finding.caused_by else [])


def trial_tag(fix: Fix, finding: Finding | None, report: Report) -> str:
    """What follows a fix's summary. Advice that no trial could test gets no tag."""
    if fix.tried is None:
        return " (not tried)" if fix.change else ""
    # With no device no canary can pass, so a fix that leaves no other error is all it takes.
    if finding and report.scope == "no-device" and fix.tried == "helped":
        others = [each for each in report.findings if each is not finding]
        hosts = [each for each in others if each.at_fault == "host"]
        if hosts and not any(each.severity == "error" for each in others):
            return " (tried: it clears this fault; the rest cannot be checked with no device)"
    return f" ({_TRIED[fix.tried]})"


def is_planned(finding: Finding, report: Report) -> bool:
    """Whether the report's plan stands for its fixes."""
    return report.plan is not None and finding.severity == "error" and not finding.waived


def recommended(finding: Finding) -> list[Fix]:
    return [fix for fix in finding.fixes if fix.tried != "failed"]


def tally(findings: Sequence[Finding]) -> str:
    """Such as "2 errors, 1 note"."""
    kinds = ["waived finding" if each.waived else each.severity for each in findings]
    return ", ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))


def scope_tag(report: Report) -> str:
    """What follows a verdict that rests on less than a full check."""
    return "" if report.scope == "full" else f" ({report.scope})"


def one_line(report: Report) -> str:
    """The verdict and its cause."""
    verdict = report.verdict.upper() + scope_tag(report)
    errors = [each for each in report.findings if each.severity == "error" and not each.waived]
    if errors:
        return f"{verdict}: {errors[0].summary} [{errors[0].code}]"
    for gap in report.not_checked:
        if gap.required and report.verdict == "unknown":
            return f"{verdict}: could not check {gap.what}: {gap.why}"
    shown = (each for each in report.providers if each.required)
    states = ", ".join(_state(report, each) for each in shown)
    return f"{verdict}: {states}" + (f"; {tally(report.findings)}" if report.findings else "")


def _state(report: Report, result: ProviderResult) -> str:
    """The status is the canaries', and a waived finding may hide that the model fared worse."""
    state, snapshot = f"{providers.title(result.name)} {result.status}", report.snapshot
    models = filter(None, (snapshot.model, *(each.model for each in snapshot.more_models)))
    runs = filter(None, (model.run_of(result.name) for model in models))
    return f"{state} but not with the model" if any(run.outcome.failed for run in runs) else state
