"""The GPU is sound, and has no room for another process."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_cases
from ortdoctor.diagnose.rules.gpu.fixes import other_gpu
from ortdoctor.diagnose.rules.gpu.queries import is_full
from ortdoctor.diagnose.rules.symptoms.unexplained import OUT_OF_MEMORY
from ortdoctor.diagnose.signatures.nvidia import numbers_for
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

GPU_BUSY = Code(
    "gpu-busy",
    Layer.DEVICE,
    "another process has the GPU to itself",
    """
    Nothing need be wrong with the install. In the compute mode EXCLUSIVE_PROCESS a GPU serves one
    process at a time, and in PROHIBITED none. The others get CUDA error 46. A program that holds
    such a GPU shuts the doctor out too.

    `nvidia-smi` lists the processes. ORT takes GPU 0 unless `device_id` names another.
    """,
    at_fault="host",
)
_END_THEM = Fix("wait for what uses it, or end that; nvidia-smi lists the processes")


@rule()
def gpu_busy(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        if finding := _taken(case) or _short_of_memory(case):
            yield finding


def _taken(case: GpuCase) -> Finding | None:
    evidence = case.errors(*numbers_for(GPU_BUSY.name))
    if not evidence or not case.device:
        return None
    summary = f"GPU {case.device_id} is busy or unavailable"
    fix = Fix("see what nvidia-smi -q says of its compute mode, processes and licence")
    if case.device.compute_mode == "exclusive":
        summary, fix = f"another process has GPU {case.device_id} to itself", _END_THEM
        evidence.append("its compute mode is EXCLUSIVE_PROCESS")
    elif case.device.compute_mode == "prohibited":
        summary = f"the compute mode of GPU {case.device_id} is PROHIBITED"
        fix = Fix("ask the administrator to allow it, with nvidia-smi --compute-mode")
    return case.finding(GPU_BUSY, summary, evidence, [other_gpu(case), fix], explains_run=True)


def _short_of_memory(case: GpuCase) -> Finding | None:
    evidence, device = case.errors(errors.OUT_OF_MEMORY), case.device
    limit, free = case.snapshot.target.memory_limit, device.free_memory if device else None
    if device and is_full(device):
        # These have many causes, so they count only beside NVML's figure.
        evidence += [
            f"ORT reports {errors.describe(api, number)}"
            for api, numbers in errors.FOR_WANT_OF_MEMORY.items()
            for number in sorted(errors.failures_in(case.said, api) & numbers)
        ]
    elif evidence and limit:
        return case.finding(
            OUT_OF_MEMORY,
            "CUDA cannot reserve the address space that it needs",
            [*evidence, f"the address space is limited to {limit >> 20} MB"],
            [Fix("raise that limit (ulimit -v)")],
            explains_run=True,
        )
    elif device is None or free is not None:  # NVML has no figure under MIG, or on Jetson
        return None
    if not evidence:
        return None
    return case.finding(
        OUT_OF_MEMORY,
        f"GPU {case.device_id} has no memory left",
        [*evidence, None if free is None else f"NVML sees {free >> 20} MB free"],
        [other_gpu(case), _END_THEM],
        at_fault="host",
        explains_run=True,
    )
