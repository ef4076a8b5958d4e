"""A probe that ran out of time while code was being compiled for the GPU."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_case, gpu_cases
from ortdoctor.diagnose.rules.gpu.fixes import other_ort
from ortdoctor.facts.catalog.cuda_versions import capabilities, runs_on
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.catalog.releases import dotted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step
from ortdoctor.support.paths import base_name

STILL_COMPILING = Code(
    "still-compiling",
    Layer.DEVICE,
    "time ran out while code was being compiled for the GPU",
    """
    Where ORT has no machine code for a GPU, as up to 1.26 for Blackwell, the driver compiles its
    PTX on first use. That can take minutes. The result is kept in ~/.nv/ComputeCache, or in
    `CUDA_CACHE_PATH`, so a container that loses that folder compiles again at each start.

    TensorRT builds an engine for every session, and the test models take seven sessions.

    Neither is a fault, but no answer was seen, so check again with a longer `--timeout`.
    """,
    at_fault="host",
)
PTX_NOT_CACHED = Code(
    "ptx-not-cached",
    Layer.DEVICE,
    "every start compiles ORT's code for this GPU again",
    """
    This ORT has no machine code for the GPU, so the driver compiles its PTX, which can take
    minutes. The driver normally saves the result. Here it cannot: `CUDA_CACHE_DISABLE` is set, or
    this user may not write to the cache's folder, as in a read-only container.

    The doctor's own probes share a temporary cache, so they do not show the delay.
    """,
)
_PTX_COMPILER = re.compile(r"ptxjitcompiler|nvidia-nvvm|nvidia-gpucomp", re.IGNORECASE)
_ENGINE_BUILDER = re.compile(r"nvinfer|tensorrt_rtx\W", re.IGNORECASE)
_WAIT = Fix("check again with --timeout 900")


@rule()
def still_compiling(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        run = case.run
        if run and run.status == "hang" and run.stage not in ("import", "exit") and case.device:
            modules = [base_name(frame.module or "") for frame in run.child.hung_at]
            if finding := _building_engine(case, modules) or _compiling_ptx(case, modules):
                yield finding


@rule()
def ptx_not_cached(snapshot: Snapshot) -> Iterator[Finding]:
    gpu, run = snapshot.gpu, snapshot.run_of(CUDA)
    if not (gpu and gpu.cache_obstacle and run and run.status == "works"):
        return
    case = gpu_case(snapshot, CUDA)
    if not (case.code and case.capability and runs_on(case.code, case.capability) == "ptx"):
        return
    why = f"this user cannot write to {gpu.cache_obstacle}"
    fix = Fix("set CUDA_CACHE_PATH to a folder that is writable and that outlives the process")
    if gpu.cache_obstacle == "CUDA_CACHE_DISABLE":
        why = "CUDA_CACHE_DISABLE=1 turns the driver's cache off"
        fix = Fix("unset CUDA_CACHE_DISABLE", steps=(Step("unset", gpu.cache_obstacle),))
    yield PTX_NOT_CACHED.finding(
        "the driver has to compile ORT's code for this GPU at every start",
        severity="warning",
        confidence="observed",
        about=[gpu.cache_obstacle],
        provider=CUDA,
        evidence=[f"this ORT has only PTX for compute capability {dotted(case.capability)}", why],
        fixes=[fix],
    )


def _building_engine(case: GpuCase, modules: list[str]) -> Finding | None:
    builder = next(filter(_ENGINE_BUILDER.search, modules), None)
    if builder is None:
        return None
    return case.finding(
        STILL_COMPILING,
        f"TensorRT may still be building its engines after {case.snapshot.request.timeout:g} s",
        [f"the probe was in {builder}"],
        [_WAIT],
        confidence="suspected",
        explains_run=True,
    )


def _compiling_ptx(case: GpuCase, modules: list[str]) -> Finding | None:
    compiler = next(filter(_PTX_COMPILER.search, modules), None)
    evidence, fixes = [compiler and f"the probe was in {compiler}"], [_WAIT]
    if case.code and runs_on(case.code, case.capability) == "ptx":
        evidence.append(
            f"this ORT has machine code for {capabilities(case.code.cubins)}, "
            f"and only PTX for this GPU's {dotted(case.capability)}"
        )
        fixes += filter(None, [other_ort(case, with_machine_code=True)])
    if not any(evidence):
        return None
    return case.finding(
        STILL_COMPILING,
        f"the driver {'is still' if compiler else 'may still be'} compiling PTX after "
        f"{case.snapshot.request.timeout:g} s",
        evidence,
        fixes,
        confidence="observed" if compiler else "suspected",
        explains_run=True,
    )
