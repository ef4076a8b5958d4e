"""The packages that a build of ORT needs beside it: NumPy, and NVIDIA's libraries."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.diagnose.solver.needs import Machine, Needs
from ortdoctor.diagnose.solver.pins import allows, applying, parsed, pins_on, worded
from ortdoctor.facts.catalog import gpus, providers
from ortdoctor.facts.catalog.builds import Build, builds
from ortdoctor.facts.catalog.cuda import pip_requirement, toolkit_requirements
from ortdoctor.facts.catalog.cuda_versions import CUDNN_DROPS_OLD_GPUS, CUDNN_LOWEST_GPU
from ortdoctor.facts.catalog.releases import FIRST_FOR_NUMPY_2, before, dotted, release
from ortdoctor.facts.snapshot.target import CPU

_FIRST_CUDNN_FOR_BLACKWELL = "9.7"


class Companion(NamedTuple):
    requirement: str
    obstacle: str | None = None  # why no release of it can be had
    reason: str | None = None  # why it is held back


def companions(build: Build, needs: Needs) -> Iterator[Companion]:
    if providers.is_plugin(build.package):
        return
    yield _numpy(build, needs)
    if build.cuda is None or needs.provider == CPU:
        return
    for requirement in toolkit_requirements(build.cuda):
        yield _toolkit_part(requirement, build, needs)
    yield _cudnn(build, needs)
    if needs.provider == providers.describe("tensorrt").name:
        yield Companion(pip_requirement("libnvinfer.so.10", build.cuda) or "")


def _numpy(build: Build, needs: Needs) -> Companion:
    own = (applying(text, needs.machine) for text in build.requires)
    limits = [str(each.specifier) for each in own if each and each.name == "numpy"]
    reason = None
    if before(build.version, FIRST_FOR_NUMPY_2):
        limits, reason = [*limits, "<2"], f"{build.title} was built for NumPy 1"
    found = _chosen("numpy" + ",".join(filter(None, limits)), build, needs, reason)
    if found.obstacle:
        return found
    # pip would take a later release that has no wheel here, and fail to compile it.
    for_python = [
        each for each in builds("numpy", "companions") if needs.machine.has_python_of(each)
    ]
    newest = next(filter(needs.machine.installs, for_python), None)
    if reason:
        return found._replace(requirement="numpy<2")
    if newest and release(newest.version)[:2] < release(for_python[0].version)[:2]:
        reason = f"NumPy after {newest.version} has no wheel for this platform"
        return found._replace(requirement=f"numpy<={newest.version}", reason=reason)
    if newest and newest.version != for_python[0].version:
        return found._replace(requirement=f"numpy<={newest.version}")
    return found._replace(requirement="numpy")


def _toolkit_part(requirement: str, build: Build, needs: Needs) -> Companion:
    first = gpus.first_cuda(needs.machine.capability)
    follows_cuda = "cufft" not in requirement and "curand" not in requirement
    if follows_cuda and first[:1] == (build.cuda,) and first[1]:
        requirement += f"{',' if '==' in requirement else ''}>={dotted(first)}"
    return _chosen(requirement, build, needs)


def _cudnn(build: Build, needs: Needs) -> Companion:
    capability, major = needs.machine.capability, build.cudnn or 9
    requirement, reason = f"nvidia-cudnn-cu{build.cuda}=={major}.*", None
    if major == 9 and () < capability < CUDNN_LOWEST_GPU:
        requirement += f",<{dotted(CUDNN_DROPS_OLD_GPUS)}"
        reason = f"cuDNN {dotted(CUDNN_DROPS_OLD_GPUS)} has dropped this GPU"
    elif major == 9 and capability >= (10, 0):
        requirement += f",>={_FIRST_CUDNN_FOR_BLACKWELL}"
    return _chosen(requirement, build, needs, reason)


def obstacle_to(text: str, needs: Needs) -> str | None:
    """Why a requirement of NumPy or one of NVIDIA's wheels cannot be met; None for any other."""
    wanted = parsed(text)
    if wanted is None or not builds(wanted.name, "companions"):
        return None
    found = _chosen(text, None, needs).obstacle
    return f"that would take {found}" if found else None


@functools.cache
def _versions(name: str, machine: Machine) -> tuple[str, ...]:
    return tuple(each.version for each in builds(name, "companions") if machine.installs(each))


def _chosen(text: str, build: Build | None, needs: Needs, reason: str | None = None) -> Companion:
    """Whether some release meets the requirement and every pin, and has a wheel here."""
    wanted = parsed(text)
    assert wanted is not None
    known = list(_versions(wanted.name, replace(needs.machine, driver_cuda=(), capability=())))
    lines = {release(version)[:2] for version in known} if wanted.name == "numpy" else set()
    pins = list(pins_on(needs, wanted.name))
    # The table has only the last patch of each NumPy, and a requirement may name another.
    for requirement in (wanted, *(pin for _, pin in pins)):
        for named in (each.version.removesuffix(".*") for each in requirement.specifier):
            if release(named)[:2] in lines:
                known.append(named)
    if installed := needs.version_of(wanted.name):
        known.append(installed)
    subject = f"{build.title} needs {text}" if build else text
    versions = [version for version in known if allows(wanted, version)]
    if not versions:
        return Companion(text, f"{subject}, which has no wheel for this Python and platform")
    for source, pin in pins:
        versions = [version for version in versions if allows(pin, version)]
        if not versions:
            return Companion(text, f"{subject}, and {worded(source, pin)}")
    return Companion(text, None, reason)
