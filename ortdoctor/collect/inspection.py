"""What every collecting step works with."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any

from ortdoctor.collect.lost_evidence import lost_evidence
from ortdoctor.collect.target import Launch, Target
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.record import record
from ortdoctor.system.children import Probe, run_probe

if TYPE_CHECKING:
    from ortdoctor.facts.snapshot.runs import ProviderRun

Rerunner = Callable[["Inspection", Change], "ProviderRun"]
_STALL_AFTER_HANG, _LEAST_STALL = 3.0, 5.0


@record
class Inspection:
    settings: Settings
    target: Target
    deadline: Deadline
    progress: Callable[[str], None]
    # A GPU in exclusive mode, or a nearly full one, would refuse the second of two probes.
    nvidia_gpu: threading.Lock = field(default_factory=threading.Lock)
    lost: list[Gap] = field(default_factory=list)  # what faults in our probes have cost
    rerun: Rerunner | None = None  # set where the user's program may be started again
    is_after_hang: bool = False  # so the next probe may well hang too

    @property
    def stall(self) -> float | None:
        """How long a probe may do no work. Under a deadline, a hang leaves time for its trials."""
        if self.is_after_hang:
            return _STALL_AFTER_HANG
        if self.settings.deadline is None:
            return None
        return max(_LEAST_STALL, self.settings.deadline / 4)

    def probe(
        self, module: str, request: Mapping[str, Any], change: Change = NO_CHANGE
    ) -> ChildRun | None:
        """As `start`, but also None where the probe's evidence was lost."""
        child = self.start(module, request, change)
        return self.trusted(module, child) if child else None

    def trusted(self, module: str, child: ChildRun) -> ChildRun | None:
        """None where the evidence was lost, which costs any pass."""
        why = lost_evidence(child)
        if why:
            self.lost.append(Gap(f"what the {module} probe asks", why, required=True))
        return None if why else child

    def start(
        self, module: str, request: Mapping[str, Any], change: Change = NO_CHANGE
    ) -> ChildRun | None:
        """Runs a probe as the target would run, with `request["backend"]` filled in.

        None under --static, and where the target cannot be executed here.
        """
        if self.settings.request.scope == "static":
            return None
        launch = self.target.launch(change)
        if launch is None:
            return None
        return run_probe(self.probe_for(launch, module, request, change), self.deadline)

    def probe_for(
        self, launch: Launch, module: str, request: Mapping[str, Any], change: Change
    ) -> Probe:
        timeout, limits = self.settings.request.timeout, self.settings.limits
        if limits and launch.backend.get("module") == "capi_backend":
            from ortdoctor.collect.native.borrowed_python import with_room_for_python

            limits = with_room_for_python(limits)
        return Probe(
            python=launch.python,
            module=module,
            request={**request, "backend": launch.backend},
            environment=launch.environment,
            timeout=min(timeout, change.timeout or timeout),
            flags=launch.flags,
            stall=self.stall,
            trace=not change.brief,
            hidden_files=change.hidden_files,
            limits={**limits, **change.limits},
        )
