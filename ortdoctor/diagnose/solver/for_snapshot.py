"""Puts the solver's question for a target that was checked, and turns its answer into a change."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ortdoctor.diagnose.rules.gpu.case import gpu_case
from ortdoctor.diagnose.rules.gpu.queries import cuda_major
from ortdoctor.diagnose.solver.companions import obstacle_to
from ortdoctor.diagnose.solver.needs import Machine, Needs, Solution
from ortdoctor.diagnose.solver.pins import allows, parsed
from ortdoctor.diagnose.solver.solve import solve
from ortdoctor.diagnose.solver.system_cuda import system_cuda
from ortdoctor.facts.catalog import gpus, providers
from ortdoctor.facts.catalog.builds import GPU_PACKAGE, Build, builds, find_build
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.catalog.releases import ORT_FOR_PLUGINS, dotted, release
from ortdoctor.facts.snapshot.python import Pin
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU


class Choice(NamedTuple):
    """What to install and remove. With a `refusal`, nothing that could be installed would work."""

    requirements: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    build: Build | None = None  # the ORT among the requirements
    refusal: str | None = None


def machine_of(snapshot: Snapshot) -> Machine:
    platform, python = snapshot.target.platform, snapshot.python
    version = dotted(release(python.version)[:2]) if python else ""
    if python and any(re.search(r"python3\.?\d+t\b", path) for path in python.search_path):
        version += "t"
    os_version = release(platform.libc_version)
    if platform.system == "macos":
        os_version = release((platform.release or "").partition("macOS ")[2])
    machine = Machine(platform.system, platform.machine, platform.libc, os_version, version or None)
    if snapshot.request.ignores_host:
        return machine
    case = gpu_case(snapshot, providers.CUDA)
    device = case.device or next(iter(case.nvml.devices or ()), None)
    driver = case.nvml.driver_version or case.host.kernel_module
    # A stub, or a library that does not match the kernel's driver, tells only of itself.
    answered = None if case.driver.error else case.driver.cuda_version
    return replace(
        machine,
        driver_cuda=release(answered) or gpus.cuda_of_driver(driver),
        capability=release(device.capability if device else None),
        jetson=case.host.jetson,
    )


def needs_of(snapshot: Snapshot, package: str | None = None) -> Needs:
    """For that package of ORT, or else for the providers that are required."""
    python, provider = snapshot.python, snapshot.required[0]
    if package == GPU_PACKAGE:
        wanted = [name for name in NVIDIA_PROVIDERS[1::-1] if name in snapshot.required]
        default = CPU if snapshot.request.require else providers.CUDA
        provider = wanted[0] if wanted else default
    elif package:
        provider = (providers.of_distribution(package) or providers.describe(CPU)).name
    installed = {each.name: each.version for each in reversed(python.packages if python else ())}
    if snapshot.runtime and snapshot.runtime.package and snapshot.ort_version:
        installed.setdefault(snapshot.runtime.package, snapshot.ort_version)
    return Needs(
        machine_of(snapshot),
        provider,
        package,
        installed=tuple(installed.items()),
        pins=(python.pins if python else None) or (),
        known_bugs=snapshot.request.known_bugs,
    )


def choose(
    snapshot: Snapshot, requirements: Sequence[str], remove: Sequence[str], **limits: Any
) -> Choice:
    """What a rule would install, with versions that suit the machine and the other packages.

    `limits` are fields of `Needs`.
    """
    as_asked = Choice(tuple(requirements), tuple(remove))
    asked = {each.name: each for each in map(parsed, requirements) if each}
    package = next(filter(providers.of_distribution, asked), None)
    current = snapshot.runtime.package if snapshot.runtime else None
    if package is None and any(name.startswith("nvidia-") for name in asked):
        if current == GPU_PACKAGE and _is_listed(snapshot, current):
            return _libraries(snapshot, as_asked)
        return _alone(snapshot, as_asked)
    if package is None:
        return _alone(snapshot, as_asked)

    needs = replace(needs_of(snapshot, package), **limits)
    installed, specifier = needs.version_of(package), asked[package].specifier
    may_stay = installed is not None and allows(asked[package], installed)
    if may_stay and not limits and not _is_listed(snapshot, package):
        return as_asked  # nothing is known of a release from elsewhere, or a newer one
    if str(specifier) not in ("", f"=={installed}"):
        needs = replace(needs, pins=(*needs.pins, Pin(f"{package}{specifier}")))
    if not specifier and package != current and needs.provider not in (CPU, providers.CUDA):
        needs = replace(needs, package=None)  # a plugin may stand in for it on this platform
    if package == GPU_PACKAGE != current and (stack := system_cuda(snapshot, needs.machine)):
        solution = solve(replace(needs, cuda=stack[0], cudnn=stack[1]))
        if solution.build and (solution.build.cuda, solution.build.cudnn) == stack:
            return _change(snapshot, needs, solution, remove, keeps_libraries=True)
    solution = solve(needs)
    if solution.build is None:
        return Choice(refusal="; ".join(solution.reasons))
    # What the GPU package lacks has a finding of its own, unless another package overwrote it.
    case = gpu_case(snapshot, providers.CUDA)
    is_judged = current == GPU_PACKAGE or (bool(case.links) and not case.lacks_libraries)
    keeps_cuda = is_judged and solution.build.cuda == cuda_major(snapshot)
    return _change(snapshot, needs, solution, remove, keeps_cuda or "cuda" in limits)


def _is_listed(snapshot: Snapshot, name: str) -> bool:
    package = snapshot.python.package(name) if snapshot.python else None
    return find_build(name, package.version if package else snapshot.ort_version) is not None


def _libraries(snapshot: Snapshot, as_asked: Choice) -> Choice:
    """NVIDIA's libraries for the ORT that is there, unless that ORT could not run here anyway."""
    needs = needs_of(snapshot, GPU_PACKAGE)
    solution = solve(needs)
    if solution.build is None:
        return Choice(refusal="; ".join(solution.reasons))
    if solution.build.version != snapshot.ort_version:
        return _change(snapshot, needs, solution, (), keeps_libraries=False)
    solved = {_name(text): text for text in solution.requirements}
    texts = (solved.get(_name(text), text) for text in as_asked.requirements)
    return as_asked._replace(requirements=tuple(texts))


def _alone(snapshot: Snapshot, as_asked: Choice) -> Choice:
    """Packages other than ORT, which other packages may pin all the same."""
    needs = needs_of(snapshot)
    if needs.machine.jetson and any(text.startswith("nvidia-") for text in as_asked.requirements):
        return Choice(refusal=solve(replace(needs, provider=providers.CUDA)).reasons[0])
    for text in as_asked.requirements:
        if why := obstacle_to(text, needs):
            return Choice(refusal=why)
    return as_asked


def _change(
    snapshot: Snapshot,
    needs: Needs,
    solution: Solution,
    remove: Sequence[str],
    keeps_libraries: bool,
) -> Choice:
    """The part of a working set that is not there yet."""
    assert solution.build
    plugins = [text for text in solution.requirements[1:] if providers.of_distribution(_name(text))]
    if plugins and release(snapshot.ort_version) >= ORT_FOR_PLUGINS:
        return Choice(tuple(plugins))  # it goes beside the ORT that is there
    has_torchs = needs.machine.system == "windows" and "+cu" in (needs.version_of("torch") or "")
    wanted = []
    for text in solution.requirements:
        name, requirement = _name(text), parsed(text)
        installed = needs.version_of(name)
        is_met = bool(installed and requirement and allows(requirement, installed))
        if name == solution.build.package:
            wanted.append(text)
        elif name.startswith("nvidia-") and installed is None and (keeps_libraries or has_torchs):
            continue
        elif not is_met and not (text == "numpy" and solution.build.requires):
            wanted.append(text)
    # The cuDNN wheels of all CUDA majors write to one folder.
    cudnn = [_name(text) for text in wanted if text.startswith("nvidia-cudnn-")]
    rivals = [name for name, _ in needs.installed if name.startswith("nvidia-cudnn-cu") and cudnn]
    remove = [*remove, *(name for name in rivals if name not in cudnn)]
    return Choice(tuple(wanted), tuple(dict.fromkeys(remove)), solution.build)


def download_size(snapshot: Snapshot, requirements: Sequence[str]) -> int:
    """In bytes, counting only the wheels that the table knows."""
    machine, total = machine_of(snapshot), 0
    for wanted in filter(None, map(parsed, requirements)):
        wheels = filter(machine.installs, builds(wanted.name) or builds(wanted.name, "companions"))
        total += next((each.size for each in wheels if allows(wanted, each.version)), 0)
    return total


def _name(text: str) -> str:
    requirement = parsed(text)
    return requirement.name if requirement else text
