"""Puts a report together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.fix_trials import follow_fixes
from ortdoctor.diagnose.image_layers import with_layers
from ortdoctor.diagnose.more_models import with_more_models
from ortdoctor.diagnose.rules.common.waits import hang_evidence
from ortdoctor.diagnose.rules.program.queries import how_program_ends, unwatched
from ortdoctor.diagnose.spelling import with_commands
from ortdoctor.diagnose.unsettled import unsettled
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.builds import newest_release
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import (
    SCHEMA_VERSION,
    FailureResult,
    Finding,
    ProviderResult,
    Report,
    Verdict,
)
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Gap
from ortdoctor.support.errors import own_failure

_NAME_NO_CAUSE = {
    "unexplained-crash", "unexplained-error", "hang", "crash-in-application", "silent-fallback"
}  # fmt: skip


def diagnose(snapshot: Snapshot) -> Report:
    report = _diagnose_one(snapshot)
    if snapshot.more_models:
        report = with_more_models(report, _diagnose_one)
    return _with_plan(report)


def _with_plan(report: Report) -> Report:
    """One plan for all errors, and every fix spelt for this machine's shell."""
    snapshot, findings, gaps, plan = report.snapshot, report.findings, report.not_checked, None
    if any(each.severity == "error" and not each.waived for each in findings):
        from ortdoctor.diagnose.plan.build import in_line_with, make_plan

        try:
            if plan := make_plan(snapshot, findings):
                findings = tuple(in_line_with(snapshot, plan, finding) for finding in findings)
        except Exception as error:  # a fault of our own must not cost the findings
            gaps = (*gaps, Gap("what to do", own_failure(error)))
    findings = tuple(with_commands(snapshot, with_layers(snapshot, each)) for each in findings)
    return replace(report, findings=findings, not_checked=gaps, plan=plan)


def _diagnose_one(snapshot: Snapshot) -> Report:
    chain = follow_fixes(snapshot)
    excused = chain.untouched.excused
    results = tuple(_provider_results(snapshot, excused))
    gaps = (
        *_unrun(snapshot, excused),
        *snapshot.gaps,
        *unsettled(snapshot),
        *chain.untouched.gaps,
        *_newer_than_the_table(snapshot),
    )

    failed = chain.untouched.failures
    has_error = any(each.severity == "error" and not each.waived for each in chain.findings)
    has_failed_provider = any(
        each.required and each.status not in ("works", "not-checked") for each in results
    )
    verdict: Verdict = "fail"
    if not (has_error or has_failed_provider):
        gaps = (*_open_questions(snapshot, failed, chain.untouched.findings), *gaps)
        verdict = "unknown" if any(gap.required for gap in gaps) else "pass"
    return Report(
        SCHEMA_VERSION,
        verdict,
        snapshot.request.scope,
        gaps,
        results,
        tuple(chain.findings),
        snapshot,
        tuple(_failure_result(each, chain.untouched.findings) for each in failed),
    )


def _newer_than_the_table(snapshot: Snapshot) -> Iterator[Gap]:
    version = release(snapshot.ort_version)
    if version and version[:2] > release(newest_release())[:2]:
        why = f"it is newer than this doctor's table of releases, which ends at {newest_release()}"
        yield Gap(f"what is known of ORT {snapshot.ort_version}", why)


def _failure_result(failure: Failure, findings: Sequence[Finding]) -> FailureResult:
    codes = {finding.code for finding in findings if failure.id in finding.explains}
    explained = bool(codes - _NAME_NO_CAUSE)
    return FailureResult(
        failure.id, failure.source, failure.ending, failure.provider, failure.stage, explained
    )


def _open_questions(
    snapshot: Snapshot, failed: Sequence[Failure], findings: Sequence[Finding]
) -> Iterator[Gap]:
    """What keeps a program with no error of ORT's from a pass."""
    program = snapshot.program
    if program is None:
        return
    if program.exit_code or program.stopped_by_deadline:
        why = "nothing that was seen ties that to ORT; see the program's own output"
        if any(finding.severity == "error" for finding in findings):
            why = "--ignore waives a finding, and not the failure of a program"
        yield Gap(f"why the program {how_program_ends(program)}", why, required=True)
    elif any(failure.ending == "crash" and failure.source == "program" for failure in failed):
        why = "nothing that was seen ties that to ORT, though the process had loaded it"
        yield Gap("why one of the program's processes crashed", why, required=True)
    elif unwatched(program) and any(_may_have_stopped(each) for each in failed):
        why = "it exited with 0, but its sessions were not seen"
        yield Gap("that the program got over the error that it printed", why, required=True)
    if program.incomplete and not any(gap.required for gap in snapshot.gaps):
        yield Gap("all that the program did", "some of the evidence was lost", required=True)


def _may_have_stopped(failure: Failure) -> bool:
    """A program goes on without a provider, and after a warning, but perhaps not after the rest."""
    if failure.ending != "printed" or failure.provider or failure.stops:
        return False
    from ortdoctor.diagnose.signatures.reading import symptoms_of

    return not any(symptom.warning for symptom in symptoms_of(failure.text))


def _provider_results(snapshot: Snapshot, excused: set[str]) -> Iterator[ProviderResult]:
    predicted = (closure.provider for closure in snapshot.closures or ())
    names = dict.fromkeys(
        (*snapshot.required, *(run.provider for run in snapshot.runs), *predicted)
    )
    for name in sorted(filter(None, names), key=lambda name: name == CPU):
        required, run = name in snapshot.required, snapshot.run_of(name)
        if run is None or name in excused:
            yield ProviderResult(name, required, "not-checked")
        else:
            yield ProviderResult(name, required, run.status, run.stage, run.child.crash)


def _unrun(snapshot: Snapshot, excused: set[str]) -> Iterator[Gap]:
    """Why a provider has no result. What the user turned off is never required."""
    if snapshot.request.scope == "static":
        yield Gap("that ORT loads and computes", "the check was static, so nothing was run")
        return
    for run in snapshot.runs:
        what = f"that {providers.title(run.provider)} computes"
        if run.provider in excused:
            why = "--no-device: this host's driver and GPU are not judged"
            yield Gap(what, why, provider=run.provider)
        elif run.why_not:
            yield Gap(what, run.why_not, True, run.provider)
        elif run.status == "not-checked":
            why = run.child.start_error or "the deadline passed"
            if run.child.stacks and run.child.stacks.threads:
                why += f"; {hang_evidence(snapshot, run.child)[0]}"
            yield Gap(what, why, run.provider in snapshot.required, run.provider)
    for name in snapshot.request.provider_options:
        if name and snapshot.runs and snapshot.run_of(name) is None:
            yield Gap(f"the options for {providers.title(name)}", "that provider was not probed")
    unprobed = [name for name in snapshot.required if snapshot.run_of(name) is None]
    if unprobed and not any(gap.required for gap in snapshot.gaps):
        titles = " and ".join(map(providers.title, unprobed))
        yield Gap(f"that {titles} can compute", "no probe could be run", required=True)
