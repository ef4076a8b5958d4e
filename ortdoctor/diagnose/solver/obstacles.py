"""What stands between one build of ORT and a machine."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from ortdoctor.diagnose.solver.companions import companions
from ortdoctor.diagnose.solver.needs import Needs
from ortdoctor.diagnose.solver.pins import allows, pins_on, worded
from ortdoctor.facts.catalog import gpus, providers
from ortdoctor.facts.catalog.builds import CPU_PACKAGE, Build, limits
from ortdoctor.facts.catalog.cuda_versions import PTX_NEEDS, runs_on
from ortdoctor.facts.catalog.releases import dotted
from ortdoctor.facts.snapshot.target import CPU

_LOWEST_GPU_FOR_TENSORRT = (7, 5)


class Kind(enum.IntEnum):
    """In the order of the checks, so the build with the latest obstacle came nearest."""

    PLATFORM = enum.auto()
    OS_VERSION = enum.auto()
    PYTHON = enum.auto()
    GPU = enum.auto()
    DRIVER = enum.auto()
    STACK = enum.auto()
    PIN = enum.auto()
    MODEL = enum.auto()
    COMPANION = enum.auto()


class Obstacle(NamedTuple):
    kind: Kind
    why: str


def obstacle(build: Build, needs: Needs) -> Obstacle | None:
    return next(_obstacles(build, needs), None)


def _obstacles(build: Build, needs: Needs) -> Iterator[Obstacle]:
    machine = needs.machine
    if not machine.is_platform_of(build):
        yield Obstacle(Kind.PLATFORM, f"{build.package} has no wheel for {machine.platform}")
    if not machine.is_new_enough_for(build):
        name = build.libc or "macOS"
        why = f"needs {name} {dotted(build.least)}, and this is {dotted(machine.os_version)}"
        yield Obstacle(Kind.OS_VERSION, f"{build.title} {why}")
    if not machine.has_python_of(build):
        yield Obstacle(Kind.PYTHON, f"{build.title} has no wheel for Python {machine.python}")
    if build.cuda and needs.provider != CPU:
        yield from _of_gpu(build, needs)
        yield from _of_stack(build, needs)
    # Every build has the same Python interface, so a pin on the plain one holds for the others.
    names = [build.package] if providers.is_plugin(build.package) else [build.package, CPU_PACKAGE]
    for source, pin in pins_on(needs, *names):
        if not allows(pin, build.version):
            yield Obstacle(Kind.PIN, worded(source, pin))
    yield from _of_model(build, needs)
    for companion in companions(build, needs):
        if companion.obstacle:
            yield Obstacle(Kind.COMPANION, companion.obstacle)


def _of_gpu(build: Build, needs: Needs) -> Iterator[Obstacle]:
    machine = needs.machine
    assert build.cuda
    way = runs_on(build.code, machine.capability) if build.code else None
    first = gpus.first_cuda(machine.capability)
    if machine.capability and (way is None or (build.cuda,) < first[:1]):
        yield Obstacle(Kind.GPU, f"{build.title} has no code for {machine.gpu}")
    if machine.capability and needs.machine_code and way != "cubin":
        yield Obstacle(Kind.GPU, f"{build.title} has only PTX for {machine.gpu}")
    if needs.provider == providers.describe("tensorrt").name:
        if build.tensorrt != 10 or build.cuda < 12:
            yield Obstacle(Kind.GPU, f"{build.title} needs a TensorRT that is not on PyPI")
        if () < machine.capability < _LOWEST_GPU_FOR_TENSORRT:
            yield Obstacle(Kind.GPU, f"TensorRT 10 has dropped {machine.gpu}")
    if not machine.driver_cuda:
        return
    runs = f"the driver runs CUDA up to {dotted(machine.driver_cuda)}"
    if machine.driver_cuda < first:
        yield Obstacle(Kind.DRIVER, f"{runs}, and {machine.gpu} needs {dotted(first)}")
    if machine.driver_cuda[0] < build.cuda:
        yield Obstacle(Kind.DRIVER, f"{build.title} needs CUDA {build.cuda}, and {runs}")
    toolkit, _ = PTX_NEEDS.get(build.code.ptx_version if build.code else None, ((), 0))
    if way == "ptx" and machine.driver_cuda < toolkit:
        why = f"{build.title} has only CUDA {dotted(toolkit)}'s PTX for this GPU, and {runs}"
        yield Obstacle(Kind.DRIVER, why)


def _of_stack(build: Build, needs: Needs) -> Iterator[Obstacle]:
    for name, wanted, own in (
        ("CUDA", needs.cuda, build.cuda),
        ("cuDNN", needs.cudnn, build.cudnn),
    ):
        if wanted and own and wanted != own:
            why = f"{build.title} needs {name} {own}, and {needs.stack_owner} has {name} {wanted}"
            yield Obstacle(Kind.STACK, why)


def _of_model(build: Build, needs: Needs) -> Iterator[Obstacle]:
    known = limits(build.version) if needs.ir or needs.opset else None
    if known is None:
        return
    pairs = (("IR version", needs.ir, known.ir), ("opset", needs.opset, known.opset))
    for name, wanted, most in pairs:
        if wanted and wanted > (most or 0):
            yield Obstacle(Kind.MODEL, f"{build.title} does not read {name} {wanted}")
