"""What to install: reads what was not described, and asks the solver."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.collect.choose_target import open_target
from ortdoctor.collect.gpu.driver import collect_gpu
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.python.interpreters import find_interpreter
from ortdoctor.collect.python.requirement_files import Line, read_requirements
from ortdoctor.collect.python.requirements import with_requirements
from ortdoctor.diagnose.rules.common.installer import is_ort, requirement_name
from ortdoctor.diagnose.solver.advice import advice
from ortdoctor.diagnose.solver.for_snapshot import needs_of
from ortdoctor.diagnose.solver.needs import Machine, Needs
from ortdoctor.diagnose.solver.pins import applying, parsed
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Fix
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.python import Pin
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.facts.steps import Step
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files


class Advice(NamedTuple):
    machine: Machine
    provider: str
    requirements: tuple[str, ...]  # empty if no working set exists
    command: str | None
    reasons: tuple[str, ...]


def is_requirements_file(path: str | None) -> bool:
    return bool(path and os.path.isfile(path) and not find_interpreter(Files(), path))


def read_machine(settings: Settings, ask_gpu: bool) -> Snapshot:
    """The target's files and the driver's answers. ORT itself is not loaded."""
    with contextlib.closing(open_target(settings)) as target:
        inspection = Inspection(settings, target, Deadline(None), lambda message: None)
        snapshot = target.describe(inspection.deadline)
        if snapshot.python is None:
            raise InputError(
                f"{snapshot.target.path} is no Python environment, requirements file or lock file"
            )
        snapshot = replace(snapshot, python=with_requirements(target.files, snapshot.python))
        return replace(snapshot, gpu=collect_gpu(inspection, snapshot)) if ask_gpu else snapshot


def advise(
    machine: Machine,
    environment: Snapshot | None,
    require: Sequence[str],
    beside: Sequence[str],
    file: str | None,
) -> Advice:
    """`environment` is the one to install into, if it is on this machine."""
    lines = [Line(text, "--with") for text in beside]
    if file:
        lines += read_requirements(file, lambda marker: bool(applying(f"x; {marker}", machine)))
    for line in lines:
        if parsed(line.requirement) is None:
            raise InputError(
                f"{line.where}: {line.requirement[:80]!r} is no requirement, as torch==2.5.1 is"
            )
    name = os.path.basename(file or "")
    pins = {line: Pin(line.requirement, name if line.where != "--with" else None) for line in lines}
    wanted = [pin for line, pin in pins.items() if line.installs]
    provider = _provider(require, machine, wanted)
    needs = needs_of(environment) if environment else Needs(machine)
    needs = replace(needs, machine=machine, provider=provider)
    solution = advice(needs, wanted, [pin for line, pin in pins.items() if not line.installs])
    if solution.build is None:
        return Advice(machine, provider, (), None, solution.reasons)
    chosen = {requirement_name(text) for text in solution.requirements} & {"torch"}
    more = (text for text in beside if requirement_name(text).lower() not in chosen)
    requirements = tuple(dict.fromkeys((*solution.requirements, *more)))
    command = _command(requirements, machine, environment)
    return Advice(machine, provider, requirements, command, solution.reasons)


def _provider(require: Sequence[str], machine: Machine, wanted: Sequence[Pin]) -> str:
    """By default the one that the listed ORT exists for, or CUDA where there is a GPU for it."""
    found = {name: providers.find(name) for name in require}
    for name, provider in found.items():
        if provider is None:
            known = ", ".join(
                each.prefix.lower() for each in providers.PROVIDERS if not each.remote
            )
            raise InputError(f"--require {name}: the providers are {known}")
    names = [each.name for each in found.values() if each and each.name != CPU]
    if providers.describe("tensorrt").name in names:
        names = [name for name in names if name != providers.CUDA]  # one package has both
    if len(set(names)) > 1:
        raise InputError("--require: each of those needs a package of its own; ask for one")
    if require:
        return names[0] if names else CPU
    listed = (applying(pin.requirement, machine) for pin in wanted)
    own = [providers.of_distribution(each.name) for each in listed if each and is_ort(each.name)]
    if own:
        return next((each.name for each in own if each and each.name != CPU), CPU)
    has_gpu = machine.capability or machine.driver_cuda or machine.jetson
    return providers.CUDA if has_gpu and machine.system != "macos" else CPU


def _command(requirements: Sequence[str], machine: Machine, environment: Snapshot | None) -> str:
    python = environment.python if environment else None
    if environment and python and not python.externally_managed:
        names = {requirement_name(text) for text in requirements}
        installed = [each.name for each in python.packages if each.name not in names]
        rivals = [name for name in installed if is_ort(name)]
        if any(name.startswith("nvidia-cudnn-") for name in names):
            rivals += [name for name in installed if name.startswith("nvidia-cudnn-cu")]
        steps = [Step("uninstall", packages=tuple(rivals))] if rivals else []
        steps.append(Step("install", packages=tuple(requirements)))
        if command := spelt(environment, Fix("", steps=tuple(steps))).command:
            return command
    if machine.system == "windows":  # double quotes serve both of its shells
        return " ".join(["pip", "install", *(f'"{text}"' for text in requirements)])
    return shlex.join(["pip", "install", *requirements])
