"""The finding for a failure that no rule explains.

It names the likeliest cause that fits the failure's text, as a suspicion. Where none fits, it gives
the evidence and no guess.
"""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.rules.common.queries import run_for
from ortdoctor.diagnose.rules.program.crashes import crash_finding
from ortdoctor.diagnose.rules.program.hangs import hang_finding
from ortdoctor.diagnose.rules.symptoms.execution import fallback_finding
from ortdoctor.diagnose.rules.symptoms.surroundings import what_was_ruled_out
from ortdoctor.diagnose.rules.symptoms.suspicion import cleared_causes, suspected_cause
from ortdoctor.diagnose.rules.symptoms.unexplained import (
    OUT_OF_MEMORY,
    UNEXPLAINED_ERROR,
    probe_finding,
)
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.quotes import quote
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot


def finding_for(snapshot: Snapshot, failure: Failure) -> Finding | None:
    """None where nothing ties the failure to ORT."""
    finding: Finding | None
    if failure.source == "probe":
        finding = _for_probe(snapshot, failure)
    elif failure.ending == "crash" and failure.source == "program":
        finding = crash_finding(snapshot, failure)
    elif failure.ending == "hang" and failure.pid is not None:
        finding = hang_finding(snapshot, failure)
    elif failure.ending in ("error", "printed") or failure.source == "model":
        finding = suspected_cause(snapshot, failure) or _unexplained_error(failure)
    else:
        finding = None
    return finding and replace(finding, explains=(failure.id,))


def _for_probe(snapshot: Snapshot, failure: Failure) -> Finding:
    run = run_for(snapshot, failure.provider)
    assert run is not None
    if failure.ending == "fallback":
        plain = fallback_finding(snapshot, run)
    else:
        plain = probe_finding(snapshot, run, failure.provider)
    if plain.code == OUT_OF_MEMORY.name or _may_be_cured(snapshot, plain):
        return plain
    if suspected := suspected_cause(snapshot, failure):
        return replace(suspected, evidence=(*suspected.evidence, *how_it_ends(run)))
    cleared = (*cleared_causes(failure), *what_was_ruled_out(snapshot, failure.id))
    return replace(plain, evidence=(*plain.evidence, *cleared))


def _may_be_cured(snapshot: Snapshot, finding: Finding) -> bool:
    """A trial that cures the failure says more than its text, so it goes first."""
    provider = finding.provider or snapshot.required[0]
    for fix in finding.fixes:
        if fix.change and snapshot.request.trials:
            trial = snapshot.trial_of(provider, fix.change)
            if trial is None or (trial.run and trial.run.status == "works"):
                return True
    return False


def _unexplained_error(failure: Failure) -> Finding:
    summaries = {
        "import": "the program cannot import ORT or one of its tools",
        "session": "ORT raises an error as the program creates a session",
        "run": "ORT raises an error as the program runs its model",
    }
    summary = summaries.get(failure.stage or "", "the program meets an error from ORT")
    return UNEXPLAINED_ERROR.finding(
        f"{summary}, and no rule knows why",
        confidence="observed",
        about=[failure.model],
        provider=failure.provider,
        evidence=[quote(failure.text), *cleared_causes(failure)],
        severity="error" if failure.stops else "warning",
        subject="model" if failure.source == "model" else "program",
    )
