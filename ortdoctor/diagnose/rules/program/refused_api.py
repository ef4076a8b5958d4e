"""A program that was seen to ask for a newer API than its ORT has."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.native.runtime import API_VERSION_MISMATCH, api_version_mismatch
from ortdoctor.diagnose.rules.native.several_orts import plugin_gets_another_ort
from ortdoctor.diagnose.rules.program.api_calls import call_text
from ortdoctor.diagnose.rules.program.queries import crash_id, death
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot


@rule(supersedes=(API_VERSION_MISMATCH.name,))
def api_refused(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if program is None or not program.refused_apis:
        return
    refusal = program.refused_apis[0]
    if any(refusal.library in each.about for each in plugin_gets_another_ort.check(snapshot)):
        return  # that finding also says who brought the older ORT
    process = program.process(refusal.pid)
    evidence = [f"it gets {shortened(snapshot, refusal.library)}"]
    if refusal.call:
        evidence.append(f"ORT returned NULL from {call_text(snapshot, refusal.call)}")
    if process.crash and is_fault(process.crash):
        evidence.append(f"the program then dies with {death(process.crash)}")
    version = f"ORT {refusal.version}" if refusal.version else "an older ORT"
    has_worked = any(each.pid == refusal.pid and each.registered for each in program.sessions)
    finding = API_VERSION_MISMATCH.finding(
        f"the program asks for the API of ORT 1.{refusal.asked}, and gets {version}",
        confidence="observed",
        about=[refusal.library],
        explains=[crash_id(refusal.pid)],
        evidence=evidence,
        fixes=[Fix(f"supply ORT 1.{refusal.asked} or newer, or build with older headers")],
        severity="warning" if has_worked and process.exit_code == 0 else "error",
        subject="program",
    )
    # What was read from its files also says why it got that copy, and where a better one is.
    if predicted := next(iter(api_version_mismatch.check(snapshot)), None):
        evidence[0] = predicted.evidence[0]
        finding = replace(
            finding,
            about=tuple(dict.fromkeys((*predicted.about, *finding.about))),
            evidence=(*evidence, *predicted.evidence[2:]),
            fixes=predicted.fixes,
        )
    yield finding
