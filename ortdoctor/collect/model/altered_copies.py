"""Altered copies of the model, made in a child by our own interpreter and its onnx."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.provider_events import read_raised
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.model_change import ModelChange
from ortdoctor.system.children import Probe, run_probe

_LEAST_SECONDS = 120  # --timeout is about ORT, and may be too short for onnx


class NotMade(Exception):
    """The model to run could not be made."""


class AlteredCopies:
    """Keeps the last copy, which a bisection uses many times. For one thread at a time."""

    def __init__(self, inspection: Inspection, model: str) -> None:
        self._inspection, self._model = inspection, model
        self._folder: str | None = None
        self._last: ModelChange | None = None

    def path(self, name: str) -> str:
        try:
            self._folder = self._folder or tempfile.mkdtemp(prefix="ortdoctor-")
        except OSError:
            raise NotMade("there is no temporary folder that can be written to") from None
        return os.path.join(self._folder, name)

    def altered(self, change: ModelChange) -> str | None:
        """None if the change needs no surgery."""
        edit = ModelChange(change.opened, repair=change.repair)
        if edit == ModelChange():
            return None
        output = self.path("altered.onnx")
        if edit != self._last:
            self._last = None
            self._operate(edit, output)
            self._last = edit
        return output

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _operate(self, edit: ModelChange, output: str) -> None:
        probe = Probe(
            python=sys.executable,
            module="surgery",
            request={**encode(edit), "model": self._model, "output": output},
            environment={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            timeout=max(self._inspection.settings.request.timeout, _LEAST_SECONDS),
            trace=False,
            import_paths=tuple(filter(None, sys.path)),
        )
        child = run_probe(probe, self._inspection.deadline)
        if child.ending == "deadline":
            raise NotMade("the deadline passed")
        raised = read_raised(child)
        if raised or child.ending != "finished":
            why = f"{raised.type}: {raised.message[:200]}" if raised else child.ending
            raise NotMade(f"onnx could not rewrite the model: {why}")
