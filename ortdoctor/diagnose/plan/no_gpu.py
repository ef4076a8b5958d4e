"""On a machine with no NVIDIA GPU, nothing that is installed makes CUDA work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.diagnose.plan.packages import new_ort
from ortdoctor.diagnose.rules.common.installer import replace_ort_fix
from ortdoctor.diagnose.rules.gpu.fixes import ELSEWHERE
from ortdoctor.diagnose.rules.gpu.queries import has_nvidia_gpu
from ortdoctor.diagnose.rules.libraries.fixes import NO_GPU_CAVEAT
from ortdoctor.facts.catalog.builds import CPU_PACKAGE, GPU_PACKAGE
from ortdoctor.facts.catalog.error_codes import SYSTEM_DRIVER_MISMATCH
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

WITH_A_GPU = "on a machine with a GPU: "


def has_no_gpu(snapshot: Snapshot) -> bool:
    if snapshot.request.ignores_host or has_nvidia_gpu(snapshot) is not False:
        return False
    # A sandbox can hide the GPU from /sys. These faults show a kernel driver at work all the same.
    driver = snapshot.gpu.driver if snapshot.gpu else None
    if driver is None:
        return True
    return driver.ending != "timed-out" and driver.error != SYSTEM_DRIVER_MISMATCH


def cpu_package_fix(snapshot: Snapshot) -> Fix | None:
    """The same release where there is one, so that nothing else changes."""
    installed = (snapshot.python.ort if snapshot.python else None) or ()
    if not any(ort.distribution.name == GPU_PACKAGE for ort in installed):
        return None
    summary = "this machine has no NVIDIA GPU, so use the CPU package"
    same = replace_ort_fix(snapshot, summary, f"{CPU_PACKAGE}=={snapshot.ort_version}")
    return same if same.steps else replace_ort_fix(snapshot, summary, CPU_PACKAGE)


def for_a_gpu(finding: Finding) -> Finding:
    """The finding, less the advice to give up the GPU."""
    fixes = (fix for fix in finding.fixes if CPU_PACKAGE not in (new_ort(fix) or ()))
    return replace(finding, fixes=tuple(fixes))


def named_for_here(step: Fix) -> Fix:
    if step.elsewhere or CPU_PACKAGE not in (new_ort(step) or ()):
        return step
    return replace(step, summary=f"here, use the CPU package: {step.summary}")


def steps_without_gpu(snapshot: Snapshot, with_gpu: Sequence[Fix]) -> tuple[Fix, list[Fix]]:
    """What to do here, and what a machine with a GPU would need in its place."""
    here = None if snapshot.request.require else cpu_package_fix(snapshot)
    later = []
    for fix in with_gpu:
        summary = WITH_A_GPU + fix.summary.replace(NO_GPU_CAVEAT, "")
        later.append(replace(fix, summary=summary, tried=None, elsewhere=True))
    if here and here.steps:  # two commands that undo each other must not stand side by side
        later = [replace(fix, steps=(), change=None) for fix in later]
    return here or ELSEWHERE, later
