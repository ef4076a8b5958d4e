"""From the text of a log to its symptoms, and from those to findings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.signatures import crashes, loading, messages, nvidia
from ortdoctor.diagnose.signatures.scan import scan
from ortdoctor.diagnose.signatures.symptom import Symptom
from ortdoctor.facts.report import Finding, Fix

_NAMES_ORT = r"onnxruntime|ExecutionProvider|Ort::Exception|OrtException|CUDNN_FE failure"
_NOT_NAMED = "the log does not mention ORT, so the fault may lie elsewhere"
_READERS = (messages.READER, loading.READER, nvidia.READER, crashes.READER)


def symptoms_in(pieces: Iterable[str]) -> list[Symptom]:
    """In the order of the log, with warnings last."""
    clues = {name: pattern for reader in _READERS for name, pattern in reader.clues.items()}
    hits = scan(pieces, {**clues, "ORT": _NAMES_ORT})
    found: dict[str, Symptom] = {}
    for reader in _READERS:
        for symptom in reader.read(hits):
            in_order = tuple(sorted(symptom.hits, key=lambda hit: hit.offset))
            symptom = replace(symptom, hits=in_order, certain=bool(hits["ORT"]))
            found.setdefault(symptom.summary, symptom)
    explained = any(not (symptom.vague or symptom.warning) for symptom in found.values())
    kept = [symptom for symptom in found.values() if not (symptom.vague and explained)]
    # A crash that fits many causes adds nothing to a message that names one of them.
    named = {symptom.causes[0] for symptom in kept if len(symptom.causes) == 1}
    kept = [each for each in kept if len(each.causes) == 1 or named.isdisjoint(each.causes)]
    return sorted(kept, key=lambda symptom: (symptom.warning, symptom.hits[0].offset))


def findings_of(symptom: Symptom) -> list[Finding]:
    """One for each cause that fits."""
    several = len(symptom.causes) > 1
    step = "run this, which tells them apart" if several else "run this for the details and a fix"
    fixes = [Fix(step, symptom.command), *([Fix(symptom.advice)] if symptom.advice else [])]
    quotes = {hit.line: f"line {hit.line}: {hit.quote}" for hit in symptom.hits}
    return [
        all_codes()[cause].finding(
            symptom.summary,
            confidence="suspected" if several or not symptom.certain else "observed",
            provider=symptom.provider,
            evidence=[*quotes.values(), *([] if symptom.certain else [_NOT_NAMED])],
            fixes=fixes,
            severity="warning" if symptom.warning else "error",
        )
        for cause in symptom.causes
    ]
