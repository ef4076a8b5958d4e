"""From the text of a log to findings. A log holds no facts, so each is only suspected."""

from __future__ import annotations

from collections.abc import Iterable

from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.signatures.reading import symptoms_in
from ortdoctor.diagnose.signatures.symptom import Symptom
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding, Fix

_NOT_NAMED = "the log does not mention ORT, so the fault may lie elsewhere"


def diagnose_log(pieces: Iterable[str]) -> list[list[Finding]]:
    """For each failure in the log, a finding for each cause that fits it."""
    return [findings_of(symptom, number) for number, symptom in enumerate(symptoms_in(pieces))]


def _failure_of(symptom: Symptom, number: int) -> Failure:
    quotes = {hit.line: f"line {hit.line}: {hit.quote}" for hit in symptom.hits}
    return Failure(
        id=f"log:{number}",
        source="log",
        ending="crash" if symptom.is_death else "printed",
        provider=symptom.provider,
        text="\n".join(quotes.values()),
        stops=not symptom.warning,
    )


def findings_of(symptom: Symptom, number: int = 0) -> list[Finding]:
    failure = _failure_of(symptom, number)
    step = "run this for the details and a fix"
    if len(symptom.causes) > 1:
        step = "run this, which tells them apart"
    fixes = [Fix(step, symptom.command)]
    if symptom.advice:
        fixes.append(Fix(symptom.advice))
    evidence = failure.text.split("\n")
    if not symptom.certain:
        evidence.append(_NOT_NAMED)
    return [
        all_codes()[cause].finding(
            symptom.summary,
            confidence="suspected",
            about=symptom.about,
            explains=[failure.id],
            provider=failure.provider,
            evidence=evidence,
            fixes=fixes,
            severity="error" if failure.stops else "warning",
        )
        for cause in symptom.causes
    ]
