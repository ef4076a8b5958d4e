"""What a log shows, and the causes that fit it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ortdoctor.diagnose.signatures.scan import Hit, Hits
from ortdoctor.facts.catalog import providers
from ortdoctor.support.record import record

CHECK = "ortdoctor check"
CHECK_PROGRAM = "ortdoctor check YOUR-PROGRAM"
CHECK_MODEL = "ortdoctor check --model YOUR-MODEL.onnx"
RUN = "ortdoctor run -- YOUR-COMMAND"
ADVISE = "ortdoctor advise"
HARMLESS = "harmless-message"


@record
class Symptom:
    summary: str
    causes: tuple[str, ...]  # finding codes, the likeliest first
    hits: tuple[Hit, ...] = ()
    provider: str | None = None
    command: str = CHECK  # it tells the causes apart
    advice: str = ""
    warning: bool = False  # the program goes on as it was meant to
    certain: bool = True  # False where the log does not show that it is about ORT
    is_death: bool = False  # it tells how a process ended
    about: tuple[str, ...] = ()  # the files that it names
    vague: bool = False  # it follows from any error, so it is listed only when alone
    anyones: bool = False  # other libraries fail in the same words
    note: bool = False  # it is harmless, or not ORT's


@record
class Reader:
    """The clues to scan for, and what to make of their hits."""

    clues: Mapping[str, str]
    read: Callable[[Hits], Iterable[Symptom]]


def check_command(provider: str | None) -> str:
    known = providers.find(provider or "")
    return f"{CHECK} --require {known.prefix.lower()}" if known else CHECK


@record
class Signature:
    """Words that say by themselves what kind of fault there is.

    Each alternative of the pattern starts with plain text, and matches at most 300 characters.
    In the summary and the advice, {0} stands for the alternative's first group, and so on.
    """

    pattern: str
    symptom: Symptom
    only_with: str | None = None  # a second pattern, without which these words are harmless
    needs_ort: bool = False  # the words count only in a log that names ORT


def signature(
    pattern: str,
    summary: str,
    causes: str,
    command: str = CHECK,
    advice: str = "",
    *,
    provider: str | None = None,
    warning: bool = False,
    vague: bool = False,
    only_with: str | None = None,
    anyones: bool = False,
    needs_ort: bool = False,
    about: tuple[str, ...] = (),
) -> Signature:
    """`causes` are finding codes, the likeliest first."""
    codes = tuple(causes.split())
    symptom = Symptom(
        summary, codes, (), provider, command, advice, warning, about=about, vague=vague
    )
    symptom = replace(symptom, anyones=anyones or needs_ort, note=codes == (HARMLESS,))
    return Signature(pattern, symptom, only_with, needs_ort)
