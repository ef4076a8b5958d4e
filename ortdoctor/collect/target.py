"""What the pipeline needs from any kind of target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.record import record
from ortdoctor.system.files import Files

if TYPE_CHECKING:  # too slow to import before the first probe starts
    from ortdoctor.facts.snapshot.root import Snapshot


@record
class Launch:
    """How to start a probe that meets the target's ORT as the user's own code would."""

    python: str
    environment: Mapping[str, str]
    backend: Mapping[str, Any]  # for `probes.backend.open_backend`
    flags: tuple[str, ...] = ()


class Target(Protocol):
    @property
    def files(self) -> Files: ...

    @property
    def environment(self) -> Mapping[str, str]:
        """All of the target's variables, before any change."""

    def describe(self, deadline: Deadline) -> Snapshot:
        """A snapshot with the target's own facts: target, runtime, python or native, and gaps."""

    def link(self, snapshot: Snapshot, change: Change) -> tuple[Closure, ...] | None:
        """The predicted loads of the program, ORT and each provider, or None with no model."""

    def launch(self, change: Change) -> Launch | None:
        """None where nothing of the target can be executed here; `describe` gives the reason."""

    def without_temporary_paths(self, snapshot: Snapshot) -> Snapshot:
        """As the user should see it: no temporary path is left."""

    def close(self) -> None:
        """Removes whatever was unpacked."""
