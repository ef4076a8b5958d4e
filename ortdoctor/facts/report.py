"""What a diagnosis says. The field names are those of the JSON report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ortdoctor.facts.failure import Outcome, Source
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.process import Crash, Stage
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import Status
from ortdoctor.facts.snapshot.target import Gap, Scope
from ortdoctor.facts.steps import Step

SCHEMA_VERSION = 1

Verdict = Literal["pass", "fail", "unknown"]
Severity = Literal["error", "warning", "note"]
Confidence = Literal["proven", "observed", "suspected"]
Tried = Literal["worked", "helped", "failed"]
Subject = Literal["install", "model", "program"]
Culprit = Literal["image", "host"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "unknown": 3}


@dataclass(frozen=True)
class Fix:
    summary: str
    command: str | None = None  # for a POSIX shell, or on Windows for PowerShell
    tried: Tried | None = None
    cmd_command: str | None = None  # the same for cmd.exe
    code: str | None = None  # lines for the user's own source or build files
    change: Change | None = None  # how to try it without touching the install
    steps: tuple[Step, ...] = ()  # what it does; rules give these, and the commands are spelt last
    elsewhere: bool = False  # it is for a machine with a GPU, which this one is not
    applied: bool = False  # `fix --apply` has carried it out


@dataclass(frozen=True)
class Plan:
    """In this order, the steps clear all of a report's errors together."""

    steps: tuple[Fix, ...]
    rehearsed: Literal["worked", "failed"] | None = None  # by `fix`, on a copy
    evidence: tuple[str, ...] = ()  # what the rehearsal showed, such as the releases that work
    undo: Fix | None = None  # after `fix --apply`


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    confidence: Confidence
    provider: str | None  # None: it concerns ORT as a whole
    summary: str
    evidence: tuple[str, ...] = ()
    caused_by: str | None = None  # the code of the finding that leads to this one
    fixes: tuple[Fix, ...] = ()
    subject: Subject = "install"
    at_fault: Culprit | None = None
    behind: str | None = None  # it shows only once the finding with this code is fixed
    waived: bool = False
    about: tuple[str, ...] = ()  # the files, variables or packages at fault
    explains: tuple[str, ...] = ()  # the ids of the failures that it accounts for


@dataclass(frozen=True)
class ProviderResult:
    name: str
    required: bool
    status: Status
    stage: Stage | None = None
    crash: Crash | None = None


@dataclass(frozen=True)
class FailureResult:
    id: str
    source: Source
    ending: Outcome
    provider: str | None
    stage: Stage | None
    explained: bool  # a finding names its cause, and not only its symptom


@dataclass(frozen=True)
class Report:
    schema_version: int
    verdict: Verdict
    scope: Scope
    not_checked: tuple[Gap, ...]
    providers: tuple[ProviderResult, ...]
    findings: tuple[Finding, ...]
    snapshot: Snapshot
    failures: tuple[FailureResult, ...] = ()
    plan: Plan | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def __repr__(self) -> str:
        from ortdoctor.output.notebook import short_repr

        return short_repr(self) if isinstance(self.snapshot, Snapshot) else "<Report>"

    def _repr_html_(self) -> str:
        from ortdoctor.output.notebook import fragment

        return fragment(self)
