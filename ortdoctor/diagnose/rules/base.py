"""How a finding code and a rule are declared."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Iterable

from ortdoctor.facts.report import Confidence, Culprit, Finding, Fix, Severity, Subject
from ortdoctor.facts.snapshot.model import GIVEN_AS_BYTES
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.record import record


class Layer(enum.IntEnum):
    """Within one severity, findings are listed in this order."""

    PACKAGE = enum.auto()
    FILES = enum.auto()
    LINKING = enum.auto()
    LIBRARIES = enum.auto()
    DRIVER = enum.auto()
    DEVICE = enum.auto()
    OPTION = enum.auto()
    MODEL = enum.auto()
    UNEXPLAINED = enum.auto()


@record
class Code:
    name: str
    layer: Layer
    title: str
    explanation: str  # the page of `ortdoctor explain`: Markdown paragraphs
    at_fault: Culprit | None = None

    @property
    def page(self) -> str:
        return inspect.cleandoc(self.explanation)

    def finding(
        self,
        summary: str,
        *,
        confidence: Confidence,
        about: Iterable[str | None] = (),
        explains: Iterable[str] = (),
        provider: str | None = None,
        evidence: Iterable[str] = (),
        fixes: Iterable[Fix] = (),
        severity: Severity = "error",
        subject: Subject = "install",
        at_fault: Culprit | None = None,
        caused_by: str | None = None,
    ) -> Finding:
        """Say "error" if it stops the provider: it becomes a note where that is not required."""
        return Finding(
            code=self.name,
            severity=severity,
            confidence=confidence,
            provider=provider,
            summary=summary,
            evidence=tuple(evidence),
            caused_by=caused_by,
            fixes=tuple(fixes),
            subject=subject,
            at_fault=at_fault or self.at_fault,
            about=tuple(dict.fromkeys(x for x in about if x and x != GIVEN_AS_BYTES)),
            explains=tuple(explains),
        )


Check = Callable[[Snapshot], Iterable[Finding]]


@record
class Rule:
    check: Check
    # Codes that name only a symptom of this rule's findings. For the same provider and subject
    # they are dropped, since one cause is one finding.
    supersedes: tuple[str, ...] = ()
    # The same, but only for a finding that is about one of the same files or packages.
    restates: tuple[str, ...] = ()
    # Its findings stand only where no other error explains the same failures.
    last_resort: bool = False
    # Its findings name what a failure was seen to go away without; see `diagnose.cures`.
    by_experiment: bool = False


def rule(
    *,
    supersedes: tuple[str, ...] = (),
    restates: tuple[str, ...] = (),
    last_resort: bool = False,
    by_experiment: bool = False,
) -> Callable[[Check], Rule]:
    """Declares a rule. Every `Rule` and `Code` in a module of this package is found by itself."""
    return lambda check: Rule(check, supersedes, restates, last_resort, by_experiment)
