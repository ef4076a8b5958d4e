"""Which CUDA, driver and GPU go together.

The drivers are from docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html.
"""

from __future__ import annotations

from typing import Literal

from ortdoctor.facts.catalog.releases import Release, dotted, release
from ortdoctor.facts.snapshot.gpu import GpuCode

# By CUDA major, for Linux and for Windows. A newer driver runs every older toolkit.
_MINIMUM_DRIVERS = {11: ("450.80.02", "452.39"), 12: ("525.60.13", "528.33"), 13: ("580", "580")}

# By PTX ISA: the CUDA that a driver must run to compile it, and the first such driver branch.
PTX_NEEDS: dict[str | None, tuple[Release, int]] = {
    "7.8": ((11, 8), 520),
    "8.0": ((12, 0), 525),
    "8.1": ((12, 1), 530),
    "8.2": ((12, 2), 535),
    "8.3": ((12, 3), 545),
    "8.4": ((12, 4), 550),
    "8.5": ((12, 5), 555),
    "8.7": ((12, 8), 570),
    "8.8": ((12, 9), 575),
    "9.0": ((13, 0), 580),
}

# cuDNN 9.11 dropped Maxwell, Pascal and Volta (NVIDIA's support matrices, at second hand).
CUDNN_DROPS_OLD_GPUS = (9, 11)
CUDNN_LOWEST_GPU = (7, 5)


def minimum_driver(cuda_major: int, system: str) -> str | None:
    drivers = _MINIMUM_DRIVERS.get(cuda_major)
    return drivers[system == "windows"] if drivers else None


def runs_on(code: GpuCode, capability: Release) -> Literal["cubin", "ptx"] | None:
    """How a GPU would run it, by the rules of NVIDIA's compatibility guides."""
    if any(_fits(target, capability, any_later_major=False) for target in code.cubins):
        return "cubin"
    if any(_fits(target, capability, any_later_major=True) for target in code.ptx):
        return "ptx"
    return None


def _fits(target: str, capability: Release, *, any_later_major: bool) -> bool:
    built_for = _capability(target)
    if target.endswith("a"):
        return capability == built_for
    same_major = capability[:1] == built_for[:1]
    return built_for <= capability and (same_major or (any_later_major and target[-1:] != "f"))


def _capability(target: str) -> Release:
    """(12, 0) for "120a"."""
    return divmod(sum(release(target)[:1]), 10)


def capabilities(targets: tuple[str, ...]) -> str:
    """Such as "8.6, 9.0a"."""
    return ", ".join(dotted(_capability(t)) + t.lstrip("0123456789") for t in targets) or "none"
