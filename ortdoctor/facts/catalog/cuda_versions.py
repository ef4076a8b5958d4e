"""Which ORT, CUDA, driver and GPU go together.

Sources: the onnxruntime-gpu wheels on PyPI, and for drivers
docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html.
"""

from __future__ import annotations

from typing import Literal

from ortdoctor.facts.catalog.releases import Release, dotted, release
from ortdoctor.facts.snapshot.gpu import GpuCode
from ortdoctor.support.record import record


@record
class OrtBuild:
    """A run of onnxruntime-gpu releases on PyPI that need the same stack."""

    requirement: str
    first: Release
    cuda_major: int
    cudnn_major: int
    oldest_python: Release
    newest_python: Release | None  # None: the run has wheels for the newest Python known
    code: GpuCode  # that all of its Linux wheels have


def _code(cubins: str, ptx: str) -> GpuCode:
    return GpuCode(tuple(cubins.split()), tuple(ptx.split()))


_MAXWELL_ON = _code("52 60 61 70 75 80", "52")
_PASCAL_ON = _code("60 70 75 80 86 90a", "90")
_TURING_ON = _code("75 80 86 89 90a 100a 120a", "120")
_TURING_ON_NO_PTX = _code("75 80 86 89 90a 120a", "")

# Newest first. 1.27.0 is left out of the requirements: its extras name empty packages.
ORT_BUILDS = (
    OrtBuild("onnxruntime-gpu>=1.29", (1, 29), 13, 9, (3, 11), None, _TURING_ON_NO_PTX),
    OrtBuild("onnxruntime-gpu==1.28.*", (1, 27), 13, 9, (3, 11), None, _TURING_ON),
    OrtBuild("onnxruntime-gpu>=1.21,<1.27", (1, 21), 12, 9, (3, 10), None, _PASCAL_ON),
    OrtBuild("onnxruntime-gpu>=1.19,<1.21", (1, 19), 12, 9, (3, 8), (3, 13), _MAXWELL_ON),
    OrtBuild("onnxruntime-gpu==1.18.1", (1, 15), 11, 8, (3, 8), (3, 12), _MAXWELL_ON),
)
# By a run's first release, where its Windows wheels have another list.
_ON_WINDOWS: dict[Release, GpuCode] = {
    (1, 29): _code("75 80 86 89 120a", ""),
    (1, 21): _code("52 61 75 86 89", "90"),
}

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


def code_of(build: OrtBuild, system: str) -> GpuCode:
    return _ON_WINDOWS.get(build.first, build.code) if system == "windows" else build.code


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


def build_of(ort_version: str | None) -> OrtBuild | None:
    """What PyPI's wheel of that release is like. Other channels differ: read the binary."""
    return next((build for build in ORT_BUILDS if release(ort_version) >= build.first), None)


def has_wheel_for(build: OrtBuild, python_version: str | None) -> bool:
    python = release(python_version)[:2]
    return not python or build.oldest_python <= python <= (build.newest_python or python)


def ort_for_cuda(
    cuda_major: int, cudnn_major: int | None, python_version: str | None
) -> str | None:
    """The newest onnxruntime-gpu on PyPI for the CUDA and cuDNN that are already there."""
    for build in ORT_BUILDS:
        fits = build.cuda_major == cuda_major and cudnn_major in (None, build.cudnn_major)
        if fits and has_wheel_for(build, python_version):
            return build.requirement
    return None
