"""Puts a report together."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.fix_trials import follow_fixes
from ortdoctor.diagnose.spelling import with_commands
from ortdoctor.diagnose.unsettled import unsettled
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import SCHEMA_VERSION, ProviderResult, Report, Verdict
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Gap


def diagnose(snapshot: Snapshot) -> Report:
    chain = follow_fixes(snapshot)
    excused = chain.untouched.excused
    results = tuple(_provider_results(snapshot, excused))
    gaps = (*_unrun(snapshot, excused), *snapshot.gaps, *unsettled(snapshot), *chain.untouched.gaps)

    verdict: Verdict = "unknown" if any(gap.required for gap in gaps) else "pass"
    if any(finding.severity == "error" and not finding.waived for finding in chain.findings):
        verdict = "fail"
    if any(each.required and each.status not in ("works", "not-checked") for each in results):
        verdict = "fail"
    return Report(
        SCHEMA_VERSION,
        verdict,
        snapshot.request.scope,
        gaps,
        results,
        tuple(with_commands(snapshot, finding) for finding in chain.findings),
        snapshot,
    )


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
            yield Gap(what, why, run.provider in snapshot.required, run.provider)
    for name in snapshot.request.provider_options:
        if name and snapshot.runs and snapshot.run_of(name) is None:
            yield Gap(f"the options for {providers.title(name)}", "that provider was not probed")
    unprobed = [name for name in snapshot.required if snapshot.run_of(name) is None]
    if unprobed and not any(gap.required for gap in snapshot.gaps):
        titles = " and ".join(map(providers.title, unprobed))
        yield Gap(f"that {titles} can compute", "no probe could be run", required=True)
