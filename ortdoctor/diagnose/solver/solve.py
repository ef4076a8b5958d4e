"""The smallest change that makes a working set, or why there is none."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.solver.companions import companions
from ortdoctor.diagnose.solver.needs import Needs, Solution
from ortdoctor.diagnose.solver.obstacles import Kind, Obstacle, obstacle
from ortdoctor.diagnose.solver.pins import pins_on
from ortdoctor.diagnose.solver.remedies import JETSON, remedies
from ortdoctor.diagnose.solver.torch import torch_choices, with_torch
from ortdoctor.facts.catalog import gpus, providers
from ortdoctor.facts.catalog.builds import CPU_PACKAGE, GPU_PACKAGE, Build, builds
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.catalog.cuda_versions import PTX_NEEDS, minimum_driver, runs_on
from ortdoctor.facts.catalog.known_bugs import bugs_of
from ortdoctor.facts.catalog.releases import ORT_FOR_PLUGINS, dotted, release
from ortdoctor.facts.snapshot.python import Pin
from ortdoctor.facts.snapshot.target import CPU


def solve(needs: Needs) -> Solution:
    solution = _solve(needs)
    if solution.build:
        return solution
    helps = remedies(needs, packages_for(needs), _solve)
    return replace(solution, reasons=(*solution.reasons, *helps))


def packages_for(needs: Needs) -> tuple[str, ...]:
    """The packages on PyPI that give the provider, the better first."""
    provider = providers.describe(needs.provider)
    if needs.package:
        return (needs.package,)
    if provider.library == "tensorrt":
        return (GPU_PACKAGE,)
    if provider.prefix == "CoreML":
        return (CPU_PACKAGE,) if needs.machine.system in (None, "macos") else ()
    plugins = [name for name in provider.plugin_distributions if _suits_driver(name, needs)]
    return (*provider.distributions, *reversed(plugins))


def _suits_driver(plugin: str, needs: Needs) -> bool:
    _, marked, major = plugin.rpartition("-cu")
    return not (marked and () < needs.machine.driver_cuda < release(major))


def candidates(needs: Needs) -> list[Build]:
    """Every release that would make a working set, newest first."""
    needs = _with_installed_torch(needs)
    found = {b.version: b for b in builds(packages_for(needs)[0]) if not obstacle(b, needs)}
    return list(found.values())


@functools.cache
def _solve(needs: Needs) -> Solution:
    machine = needs.machine
    if needs.provider in NVIDIA_PROVIDERS and machine.jetson:
        return Solution(reasons=(JETSON,))
    if needs.torch:
        return _with_new_torch(needs, needs.torch)
    needs = _with_installed_torch(needs)
    failures = []
    for package in packages_for(needs):
        judged = [(build, obstacle(build, needs)) for build in builds(package)]
        if fitting := [build for build, found in judged if found is None]:
            build = min(fitting, key=lambda each: _cost(each, needs))
            return _solution(build, needs, judged)
        failures += [(build, found) for build, found in judged if found]
    if not failures:
        title = providers.title(needs.provider)
        return Solution(reasons=(f"no package on PyPI gives {title} on {machine.platform}",))
    return Solution(reasons=tuple(_why_none(failures, needs)))


def _with_installed_torch(needs: Needs) -> Needs:
    version = needs.version_of("torch")
    return with_torch(needs, version) if version and needs.provider != CPU else needs


def _with_new_torch(needs: Needs, requirement: str) -> Solution:
    """The newest torch that the requirement allows and that some ORT goes with."""
    if needs.machine.system != "linux" and "+cu" not in requirement:
        plain = _solve(replace(needs, torch=None))  # PyPI's torch has CUDA only on Linux
        return _beside(plain, requirement)
    first = None
    for version in torch_choices(needs, requirement):
        others = tuple(pair for pair in needs.installed if pair[0] != "torch")
        solution = _solve(replace(needs, torch=None, installed=(*others, ("torch", version))))
        if solution.build:
            return _beside(solution, f"torch=={version}")
        first = first or solution
    where = f"Python {needs.machine.python} on {needs.machine.platform}"
    return first or Solution(reasons=(f"{requirement} has no wheel for {where}",))


def _beside(solution: Solution, requirement: str) -> Solution:
    if solution.build is None:
        return solution
    return replace(solution, requirements=(*solution.requirements, requirement))


def _cost(build: Build, needs: Needs) -> tuple[object, ...]:
    """The least wins. Builds come newest first, so a tie goes to the newest."""
    machine, installed = needs.machine, needs.version_of(build.package)
    has_bug = needs.known_bugs and bool(
        bugs_of(build.version, build.system, build.machine, build.package)
    )
    is_compiled_late = bool(build.code and runs_on(build.code, machine.capability) == "ptx")
    cudnn = f"nvidia-cudnn-cu{build.cuda}"
    needs_other_cuda = bool(build.cuda) and needs.version_of(cudnn) is None
    distance = 0
    if len(release(installed)) > 1:
        distance = release(build.version)[1] - release(installed)[1]
    return (
        build.version != installed,
        has_bug,
        _is_ahead_of_its_runtime(build, needs),
        is_compiled_late,
        needs_other_cuda,
        abs(distance),
    )


def _is_ahead_of_its_runtime(build: Build, needs: Needs) -> bool:
    """Whether a pin, such as torch's, holds the CUDA runtime below the one that built it."""
    toolkit, _ = PTX_NEEDS.get(build.code.ptx_version if build.code else None, ((), 0))
    for _, pin in pins_on(needs, f"nvidia-cuda-runtime-cu{build.cuda}"):
        for each in pin.specifier:
            if each.operator == "==" and max(release(each.version)[:2], (12, 2)) < toolkit:
                return True
    return False


def _solution(
    build: Build, needs: Needs, judged: Sequence[tuple[Build, Obstacle | None]]
) -> Solution:
    if providers.is_plugin(build.package):
        pins = (*needs.pins, Pin(f"{CPU_PACKAGE}>={dotted(ORT_FOR_PLUGINS)}", build.title))
        host = _solve(replace(needs, provider=CPU, package=None, pins=pins))
        reason = f"{build.package} is a plugin, which your program registers with ORT"
        reasons = (*host.reasons, reason) if host.build else host.reasons
        return replace(_beside(host, build.pin), reasons=reasons)
    beside = list(companions(build, needs))
    return Solution(
        build,
        (build.pin, *(each.requirement for each in beside)),
        (
            *_why_not_newer(build, needs, judged),
            *(each.reason for each in beside if each.reason),
            *_what_it_needs(build, needs),
        ),
    )


def _why_not_newer(
    chosen: Build, needs: Needs, judged: Sequence[tuple[Build, Obstacle | None]]
) -> Iterator[str]:
    if chosen.version == needs.version_of(chosen.package):
        return
    told = {Kind.PLATFORM}
    for build, found in judged:
        if release(build.version) <= release(chosen.version):
            break
        if found and found.kind not in told:
            told.add(found.kind)
            yield found.why


def _what_it_needs(build: Build, needs: Needs) -> Iterator[str]:
    machine = needs.machine
    if needs.known_bugs:
        for bug in bugs_of(build.version, build.system, build.machine, build.package):
            yield f"no release without a known bug fits, and {build.version} {bug.what}"
    if not build.cuda or needs.provider == CPU:
        return
    stack = f"{build.title} uses CUDA {build.cuda} and cuDNN {build.cudnn or 9}"
    if needs.cuda:
        stack += f", as {needs.stack_owner} does"
    if not machine.driver_cuda:
        first = gpus.first_cuda(machine.capability)
        oldest = gpus.driver_for(first) if first > (build.cuda, 0) else None
        stack += (
            f", which need driver {oldest or minimum_driver(build.cuda, build.system)} or newer"
        )
    yield stack
    if build.code and runs_on(build.code, machine.capability) == "ptx":
        yield "it has only PTX for this GPU, so the driver compiles it at the first run, slowly"


def _why_none(failures: Sequence[tuple[Build, Obstacle]], needs: Needs) -> Iterator[str]:
    """The obstacle of the build that came nearest, and what rules out the others."""
    machine = needs.machine
    build, nearest = max(failures, key=lambda pair: pair[1].kind)
    if nearest.kind == Kind.PYTHON:
        where = f"Python {machine.python} on {machine.platform}"
        yield f"no {build.package} up to {builds(build.package)[0].version} has a wheel for {where}"
    elif nearest.kind == Kind.OS_VERSION:
        least = min(each.least for each, found in failures if found.kind == Kind.OS_VERSION)
        wanted = f"{build.libc or 'macOS'} {dotted(least)}"
        yield f"{build.package} needs {wanted}, and this is {dotted(machine.os_version)}"
    elif nearest.kind == Kind.GPU and "no code" in nearest.why:
        python = f" for Python {machine.python}" if machine.python else ""
        yield f"no {build.package}{python} has code for {machine.gpu}"
    elif nearest.kind == Kind.DRIVER:  # the oldest build asks the least of it
        yield [found for _, found in failures if found.kind == Kind.DRIVER][-1].why
    else:
        yield nearest.why
        if nearest.kind > Kind.DRIVER:
            by_host = (found for _, found in failures if found.kind in (Kind.GPU, Kind.DRIVER))
            yield from (found.why for found in list(by_host)[:1])
