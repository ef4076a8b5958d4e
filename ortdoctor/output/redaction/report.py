"""A report that can be posted: the snapshot is redacted, and then diagnosed again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.feeds import only_sign
from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.walk import map_texts
from ortdoctor.output.redaction.identity import Identity
from ortdoctor.output.redaction.redactor import Redactor

_MOST_RETRIES = 20


class Redacted(NamedTuple):
    report: Report
    logs: tuple[str, ...] = ()
    spared: tuple[str, ...] = ()  # names that the rules also read as words, so some remain
    same_findings: bool = True


def redact(
    report: Report, identity: Identity, logs: Sequence[str] = (), *, keep_values: bool = False
) -> Redacted:
    """`logs` are further texts, which get the same placeholders."""
    snapshot = report.snapshot if keep_values else map_texts(report.snapshot, _without_value)
    texts = [(log, "output") for log in logs]

    def note(text: str, label: str) -> str:
        texts.append((text, label))
        return text

    map_texts(snapshot, note)
    redactor = Redactor(identity, texts, _packages(snapshot))

    def attempt(hunted: Sequence[str]) -> Report:
        redactor.hunt(hunted)
        return diagnose(map_texts(snapshot, redactor))

    wanted, spared = _essence(report), []
    result = attempt(redactor.hunted)
    if _essence(result) != wanted:
        # Someone is called "failure" or "object". No list of words can foresee them all.
        names = [text for text in redactor.hunted if text.isalpha()][:_MOST_RETRIES]
        spared = [name for name in names if _essence(attempt([name])) != wanted]
        result = attempt([text for text in redactor.hunted if text not in spared])
        if _essence(result) != wanted:
            result, spared = attempt(redactor.hunted), []
    return Redacted(result, tuple(map(redactor, logs)), tuple(spared), _essence(result) == wanted)


def _packages(snapshot: Snapshot) -> list[str]:
    python = snapshot.python
    if python is None:
        return []
    return [package.name for package in python.installed or python.packages]


def _without_value(text: str, label: str) -> str:
    return only_sign(text) if label == "offending_values" else text


def _essence(report: Report) -> object:
    findings = [(f.code, f.severity, f.provider, f.confidence) for f in report.findings]
    return report.verdict, findings, [(each.name, each.status) for each in report.providers]
