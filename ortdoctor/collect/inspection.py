"""What every collecting step works with."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

from ortdoctor.collect.target import Target
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.record import record
from ortdoctor.system.children import Probe, run_probe


@record
class Inspection:
    settings: Settings
    target: Target
    deadline: Deadline
    progress: Callable[[str], None]
    # A GPU in exclusive mode, or a nearly full one, would refuse the second of two probes.
    nvidia_gpu: threading.Lock = field(default_factory=threading.Lock)

    def probe(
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
        probe = Probe(
            python=launch.python,
            module=module,
            request={**request, "backend": launch.backend},
            environment=launch.environment,
            timeout=self.settings.request.timeout,
            flags=launch.flags,
        )
        return run_probe(probe, self.deadline)
