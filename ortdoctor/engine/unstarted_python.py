"""A Python program that fails before its first line, and so before it can ask for ORT."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.collect import variables
from ortdoctor.collect.program.observed import Observed, is_python
from ortdoctor.collect.python.distributions import releases_in
from ortdoctor.collect.python.layout import read_layout
from ortdoctor.facts.settings import Settings
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children import Probe, run_probe
from ortdoctor.system.files import Files


def unstarted_python(settings: Settings, observed: Observed, deadline: Deadline) -> Settings | None:
    """Aims the probes at a failed Python that has ORT, if it starts for no probe either."""
    failed = (each for each in observed.processes if each.exit_code or each.crash)
    process = next((each for each in failed if is_python(each.executable)), None)
    if not (observed.exit_code and process and process.executable):
        return None
    given = {**settings.environment, **(process.environment or {})}
    wanted = replace(settings, target=process.executable, environment=given)
    files, environment = Files(), variables.target_environment(wanted)
    installed = releases_in(files, read_layout(files, process.executable, environment).search_path)
    if not any(each.name.startswith("onnxruntime") for each in installed):
        return None
    limits, timeout = process.limits or {}, settings.request.timeout
    probe = Probe(process.executable, "interpreter", {}, environment, timeout, trace=False)
    child = run_probe(replace(probe, limits=limits), deadline)
    if child.ending in ("exited-early", "crashed") and not child.events:
        return replace(wanted, limits=limits)
    return None
