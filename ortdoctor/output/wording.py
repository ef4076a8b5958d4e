"""The phrases that every format for people shares."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix, ProviderResult, Report
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import counted, system_name

TRIED = {
    "worked": "tried: it works",
    "helped": "tried: it clears this fault, but is not enough alone",
    "failed": "tried: it does not help",
    None: "not tried",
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
    if run is None or result.status == "not-checked":
        outcome = "not checked"
    elif result.status == "works":
        ran, total = len(run.ran_there), len(run.canaries)
        outcome = f"{total} canaries ran there, all correct"
        if ran < total:
            outcome = f"{ran} of {total} canaries ran there, all correct"
    elif result.crash:
        module = f" in {base_name(result.crash.module)}" if result.crash.module else ""
        outcome = f"{result.crash.title}{module}, at stage {result.stage}"
    else:
        outcome = {
            "fallback": "falls back to the CPU",
            "unavailable": "not in this build",
            "wrong-result": "computes wrong numbers",
            "hang": f"hangs at stage {result.stage}",
        }.get(result.status, f"fails at stage {result.stage}")
    return outcome if result.required else f"{outcome} (not required)"


def finding_summary(finding: Finding) -> str:
    """A note says whose it is, since the same words may stand above it for a required provider."""
    title = providers.title(finding.provider or "")
    is_anonymous = finding.severity == "note" and title not in finding.summary
    return f"for {title}, {finding.summary}" if is_anonymous else finding.summary


def finding_tags(finding: Finding) -> str:
    """Such as "proven" or "observed, host at fault, waived"."""
    culprit = finding.at_fault and f"{finding.at_fault} at fault"
    return ", ".join(filter(None, (finding.confidence, culprit, "waived" * finding.waived)))


def finding_context(finding: Finding) -> list[str]:
    """How it relates to the other findings."""
    lines = [f"seen with the fix for {finding.behind} applied"] if finding.behind else []
    return lines + ([f"caused by {finding.caused_by}"] if finding.caused_by else [])


def trial_outcome(fix: Fix, finding: Finding, report: Report | None) -> str:
    """With no device no canary can pass, so a fix that leaves no other error is all it takes."""
    if report and report.scope == "no-device" and fix.tried == "helped":
        others = [each for each in report.findings if each is not finding]
        hosts = [each for each in others if each.at_fault == "host"]
        if hosts and not any(each.severity == "error" for each in others):
            return "tried: it clears this fault; the rest cannot be checked with no device"
    return TRIED[fix.tried]


def recommended(finding: Finding) -> list[Fix]:
    return [fix for fix in finding.fixes if fix.tried != "failed"]


def tally(report: Report) -> str:
    """Such as "2 errors, 1 note"."""
    kinds = ["waived finding" if each.waived else each.severity for each in report.findings]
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
    return f"{verdict}: {states}" + (f"; {tally(report)}" if report.findings else "")


def _state(report: Report, result: ProviderResult) -> str:
    """The status is the canaries', and a waived finding may hide that the model fared worse."""
    state, snapshot = f"{providers.title(result.name)} {result.status}", report.snapshot
    models = filter(None, (snapshot.model, *(each.model for each in snapshot.more_models)))
    runs = filter(None, (model.run_of(result.name) for model in models))
    return f"{state} but not with the model" if any(run.outcome.failed for run in runs) else state
