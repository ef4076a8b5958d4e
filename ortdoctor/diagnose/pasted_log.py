"""From the text of a log to findings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ortdoctor.diagnose.logs import facts as log_facts
from ortdoctor.diagnose.logs import ort_error, others
from ortdoctor.diagnose.logs.answer import Answer, Question
from ortdoctor.diagnose.logs.facts import LogFacts
from ortdoctor.diagnose.logs.fixes import answer_for
from ortdoctor.diagnose.logs.known_bugs import known_bugs
from ortdoctor.diagnose.logs.ranking import rank
from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.signatures import (
    applications,
    fragments,
    harmless,
    installers,
    loading,
    messages,
    web,
)
from ortdoctor.diagnose.signatures.models import FAILS_TO_PREPARE, NODE_FAILS
from ortdoctor.diagnose.signatures.reading import READERS, clues_for, symptoms_from
from ortdoctor.diagnose.signatures.scan import Hits, scan
from ortdoctor.diagnose.signatures.symptom import CHECK, CHECK_PROGRAM, RUN, Reader, Symptom
from ortdoctor.facts.report import Finding, Fix, Severity

_NOT_NAMED = "the log does not mention ORT, so the fault may lie elsewhere"
# A probe or a watched program gives better evidence than these words.
ONLY_PASTED = tuple(messages.signatures_of(installers, web, applications, fragments, harmless))
_OUTER_LAYERS = (NODE_FAILS.symptom.summary, FAILS_TO_PREPARE.symptom.summary)
_READERS = (
    *READERS,
    Reader(messages.clues_of(ONLY_PASTED), lambda hits: messages.matched(ONLY_PASTED, hits)),
    Reader({}, loading.unclaimed),
    others.READER,
)


_BACKGROUND = {**log_facts.CLUES, **ort_error.DETAILS}


class LogReport(NamedTuple):
    facts: LogFacts
    groups: list[list[Finding]]  # for each failure, its causes, the likeliest first


def diagnose_log(pieces: Iterable[str]) -> LogReport:
    hits = scan(pieces, {**clues_for(_READERS), **ort_error.CLUES}, _BACKGROUND)
    facts, error = log_facts.read_facts(hits), ort_error.ort_error(hits)
    questions = [Question(symptom, facts, error) for symptom in _symptoms(hits, error)]
    return LogReport(facts, [list(_findings(each, n)) for n, each in enumerate(questions)])


def _symptoms(hits: Hits, error: ort_error.OrtError | None) -> list[Symptom]:
    symptoms = symptoms_from(hits, _READERS)
    if symptoms and all(_is_tensorrt(each) for each in symptoms if not each.note):
        # TensorRT's absence does not explain why CUDA failed after it.
        symptoms += messages.matched([fragments.CUDA_NOT_CREATED], hits)
    is_anothers = any(others.OTHER_LIBRARY in each.causes for each in symptoms)
    if is_anothers and error is None:  # the process then ends, or its wrapper guesses
        symptoms = [each for each in symptoms if not (each.vague and each.is_death)]
    if error:  # the general reading says all that these do, and names the node and the provider
        symptoms = [each for each in symptoms if each.summary not in _OUTER_LAYERS]
    is_known = any(map(_names_cause, symptoms))
    is_warning = error and any(
        each.warning and each.hits[0].line == error.hit.line for each in symptoms
    )
    if error and not (is_known or is_warning):
        kept = [each for each in symptoms if not (each.vague and each.is_death)]
        symptoms = [ort_error.general_symptom(error, hits), *kept]
    # One answer serves several messages that have the same causes, such as two missing libraries.
    first: dict[object, Symptom] = {}
    for symptom in sorted(symptoms, key=_precedence):
        kind = symptom.summary if symptom.note else (symptom.causes[0], _is_tensorrt(symptom))
        first.setdefault(kind, symptom)
    kept = list(first.values())
    if any(map(_names_cause, kept)):
        kept = [each for each in kept if each.causes != ("silent-fallback",)]
    return kept or ort_error.general_warning(hits)


def _names_cause(symptom: Symptom) -> bool:
    is_effect = symptom.is_death or symptom.causes[0] == "silent-fallback"
    is_guess = symptom.summary == web.WASM_FAILS.symptom.summary
    return not (is_effect or is_guess or symptom.note or symptom.warning)


def _is_tensorrt(symptom: Symptom) -> bool:
    return symptom.provider == "TensorrtExecutionProvider"


def _precedence(symptom: Symptom) -> tuple[bool, ...]:
    """TensorRT is often asked for by default, and is seldom what the user misses."""
    is_harmless = symptom.note and others.OTHER_LIBRARY not in symptom.causes
    is_symptom_only = symptom.causes[0] == "silent-fallback"
    return (
        is_harmless,
        symptom.note,
        symptom.warning,
        is_symptom_only,
        symptom.is_death,
        _is_tensorrt(symptom),
    )


def _findings(question: Question, number: int) -> Iterator[Finding]:
    symptom = question.symptom
    ranked = rank(symptom, question.facts)
    answers = [("release-bug", answer) for answer in known_bugs(question) if not symptom.note]
    answers += [(cause, answer_for(cause, question)) for cause in ranked.causes]
    for cause, answer in answers:
        confirmed = ranked.confirmed.get(cause)
        yield all_codes()[cause].finding(
            symptom.summary,
            confidence="observed" if confirmed and symptom.certain else "suspected",
            about=symptom.about,
            explains=[f"log:{number}"],
            provider=symptom.provider,
            evidence=_evidence(question, answer, confirmed),
            fixes=[*answer.fixes, *_next_step(question, len(answers))],
            severity=_severity(symptom),
        )


def _evidence(question: Question, answer: Answer, confirmed: str | None) -> Iterator[str]:
    symptom, error = question.symptom, question.error
    yield from {hit.line: f"line {hit.line}: {hit.quote}" for hit in symptom.hits}.values()
    if error and not (symptom.note or symptom.is_death):
        if error.place and error.place not in symptom.summary and _is_of_model(symptom):
            yield f"it fails {error.place}"
        is_quoted = any(error.message[:60] in hit.quote for hit in symptom.hits)
        if not is_quoted and (symptom.vague or symptom.hits == (error.hit,)):
            yield f"ORT's innermost message: {error.message}"
    yield from answer.key_facts
    if confirmed:
        yield confirmed
    if (symptom.anyones or symptom.is_death) and not (symptom.certain or symptom.note):
        yield _NOT_NAMED


def _is_of_model(symptom: Symptom) -> bool:
    return any(cause.startswith("model-") for cause in symptom.causes)


def _next_step(question: Question, causes: int) -> list[Fix]:
    command, binding = question.symptom.command, question.facts.binding
    if not command or binding == "web" or question.facts.system == "android":
        return []
    # A bare `check` looks at a Python, which such a program does not use.
    if binding not in (None, "python") and command.startswith(CHECK):
        command = RUN if "YOUR-PROGRAM" not in command else CHECK_PROGRAM
    return [Fix("to tell the causes apart, run" if causes > 1 else "to learn more, run", command)]


def _severity(symptom: Symptom) -> Severity:
    if symptom.note:
        return "note"
    return "warning" if symptom.warning else "error"
