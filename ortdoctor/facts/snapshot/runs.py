"""What ORT did when a probe asked it for one provider."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from ortdoctor.facts.snapshot.process import ChildRun, Stage
from ortdoctor.support.record import record

Status = Literal[
    "works", "fallback", "unavailable", "error", "wrong-result", "crash", "hang", "not-checked"
]


@record
class Raised:
    stage: Stage
    type: str
    message: str
    files: tuple[str, ...] = ()  # those of its traceback, the innermost first


@record
class LoadedRuntime:
    """ORT's own account of itself, once loaded."""

    version: str
    path: str | None = None
    available: tuple[str, ...] = ()  # compiled in or registered, which is not to say loadable
    build_info: str | None = None


@record
class CanaryResult:
    name: str
    correct: bool
    largest_error: float | None = None  # None where the shape is wrong or a value is not finite
    nodes: Mapping[str, int] | None = None  # nodes per provider


@record
class ProviderRun:
    provider: str
    status: Status
    child: ChildRun  # its events are parsed into the fields below, and not kept
    stage: Stage | None = None  # where it failed
    runtime: LoadedRuntime | None = None
    registered: tuple[str, ...] | None = None  # the providers of a default session
    devices: tuple[str, ...] | None = None  # what a plugin offers
    canaries: tuple[CanaryResult, ...] = ()
    unfinished_canary: str | None = None  # the one under way when it failed
    raised: Raised | None = None
    why_not: str | None = None  # set where a fault of our own left it not checked
    imports: tuple[str, ...] = ()  # if it failed, the modules that it asked for, in order

    @property
    def failed(self) -> bool:
        return self.status not in ("works", "not-checked")

    @property
    def ran_there(self) -> list[CanaryResult]:
        return [canary for canary in self.canaries if self.provider in (canary.nodes or ())]

    @property
    def said(self) -> str:
        """All that ORT printed or raised."""
        raised = f"{self.raised.type}: {self.raised.message}" if self.raised else ""
        return "\n".join(text for text in (self.child.stderr, self.child.stdout, raised) if text)
