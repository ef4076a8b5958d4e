"""The NVIDIA driver, its devices, and what the providers have code for."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from ortdoctor.collect.gpu.host import linux_host, windows_host
from ortdoctor.collect.gpu.jit_cache import cache_obstacle
from ortdoctor.collect.gpu.libraries import check_libraries
from ortdoctor.collect.host import HOST_SYSTEM
from ortdoctor.collect.inspection import Inspection
from ortdoctor.facts.catalog.cuda import driver_library
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.queries import driver_link, nvidia_closures
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change, overlaid
from ortdoctor.facts.snapshot.gpu import Device, DriverCall, GpuCode, GpuFacts, GpuHost
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.pool import Pool
from ortdoctor.system.binaries.fatbin import read_gpu_code
from ortdoctor.system.children import Probe, run_probe


def collect_gpu(inspection: Inspection, snapshot: Snapshot, change: Change = NO_CHANGE) -> GpuFacts:
    """In a trial, `snapshot` has the trial's closures, and the `gpu` of the untouched run."""
    known = snapshot.gpu or GpuFacts()
    variables = {} if snapshot.target.root else inspection.target.environment
    pool = Pool()
    try:
        answers = _driver_answers(inspection, snapshot, change, pool)
        # With a device, the canaries reach each library through ORT itself.
        unreached = nvidia_closures(snapshot) if snapshot.request.scope != "full" else []
        facts = GpuFacts(
            host=known.host or _host(inspection, snapshot),
            code=known.code or _code(inspection, snapshot),
            checks=tuple(check_libraries(inspection, snapshot, c, change) for c in unreached),
            cache_obstacle=cache_obstacle(overlaid(variables, change.environment)),
        )
        driver, nvml = answers()
        return replace(facts, driver=driver, nvml=nvml)
    finally:
        pool.shutdown(wait=False)  # on Ctrl-C, a hung driver must not hold up those who stop it


def _driver_answers(
    inspection: Inspection, snapshot: Snapshot, change: Change, pool: Executor
) -> Callable[[], tuple[DriverCall | None, DriverCall | None]]:
    """Starts the children that are needed, and returns how to wait for them."""
    link, known = driver_link(snapshot), snapshot.gpu
    if link and link.state == "missing":
        # NVML comes apart from CUDA's library, and tells a GPU from none.
        if any(copy.name == "libnvidia-ml.so.1" for copy in snapshot.copies or ()):
            alone = pool.submit(_ask_nvml, inspection, change)
            return lambda: (None, alone.result())
        return lambda: (None, None)
    path = link.chosen.path if link and link.chosen else None
    if known and known.driver and known.driver.path == path and not change.environment:
        return lambda: (known.driver, known.nvml)
    driver = pool.submit(_ask_driver, inspection, snapshot, path, change)
    nvml = pool.submit(_ask_nvml, inspection, change)
    return lambda: (driver.result(), nvml.result())


def _host(inspection: Inspection, snapshot: Snapshot) -> GpuHost | None:
    if snapshot.target.root or snapshot.target.platform.system != HOST_SYSTEM:
        return None
    if HOST_SYSTEM == "windows":
        return windows_host()
    return linux_host(inspection.target.files) if HOST_SYSTEM == "linux" else None


def _code(inspection: Inspection, snapshot: Snapshot) -> dict[str, GpuCode]:
    """TensorRT compiles for the GPU that it finds, so only the CUDA provider has a fixed list."""
    library = snapshot.runtime.provider_libraries.get(CUDA) if snapshot.runtime else None
    library = next((c.root for c in nvidia_closures(snapshot) if c.provider == CUDA), library)
    code = read_gpu_code(inspection.target.files.host_path(library)) if library else None
    return {CUDA: code} if code else {}


def _ask_driver(
    inspection: Inspection, snapshot: Snapshot, path: str | None, change: Change
) -> DriverCall | None:
    # By path where it is known, since the probe has not the RPATH of the user's program.
    library = path or driver_library(snapshot.target.platform.system)
    child = inspection.probe("driver", {"library": library}, change)
    return replace(_answers(child), path=path) if child else None


def _ask_nvml(inspection: Inspection, change: Change) -> DriverCall | None:
    request = inspection.settings.request
    launch = None if request.scope == "static" else inspection.target.launch(change)
    module = importlib.util.find_spec("pynvml")
    if launch is None or module is None or module.origin is None:
        return None
    probe = Probe(
        python=sys.executable,
        module="nvml",
        request={},
        environment=launch.environment,
        timeout=request.timeout,
        flags=("-I",),  # the target's PYTHONHOME and PYTHONPATH are not for our interpreter
        trace=False,
        import_paths=(os.path.dirname(module.origin),),
    )
    child = inspection.trusted("nvml", run_probe(probe, inspection.deadline))
    return _answers(child) if child else None


def _answers(child: ChildRun) -> DriverCall:
    facts: dict[str, Any] = {}
    for event in child.events_named("facts"):
        facts.update(event)
    calls = [event["name"] for event in child.events_named("call")]
    version, devices = facts.get("cuda_version"), facts.get("devices")
    raised = next((event["message"] for event in child.events_named("raised")), None)
    return DriverCall(
        ending=child.ending,
        last_call=calls[-1] if calls and devices is None else None,
        crash=child.crash,
        load_error=facts.get("load_error") or raised,
        error=facts.get("error"),
        cuda_version=f"{version // 1000}.{version % 1000 // 10}" if version else None,
        driver_version=facts.get("driver_version"),
        devices=None if devices is None else tuple(Device(**device) for device in devices),
    )
