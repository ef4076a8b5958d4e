"""What would make a working set where there is none: the solver, asked again with one change."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.solver.needs import Needs, Solution
from ortdoctor.facts.catalog import gpus
from ortdoctor.facts.catalog.builds import CPU_PACKAGE, Build, builds
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.catalog.releases import dotted, release
from ortdoctor.facts.snapshot.target import CPU

JETSON = (
    "a Jetson takes its driver and CUDA from JetPack, and needs NVIDIA's own onnxruntime-gpu "
    "wheel for that JetPack; PyPI's wheels and its nvidia-* packages are for servers"
)

Solver = Callable[[Needs], Solution]


def remedies(needs: Needs, packages: Sequence[str], solve: Solver) -> list[str]:
    machine = needs.machine
    if machine.jetson and needs.provider in NVIDIA_PROVIDERS:
        return []
    found = [
        *_other_driver(needs, solve),
        *_other_python(needs, packages, solve),
        *_other_torch(needs, solve),
        *_fewer_pins(needs, solve),
        *_other_system(needs, packages, solve),
        *_conda(needs, packages),
    ]
    if not found:
        found += _elsewhere(needs, solve)
    return found


def _on(needs: Needs, **changes: object) -> Needs:
    return replace(needs, machine=replace(needs.machine, **changes))  # type: ignore[arg-type]


def _other_driver(needs: Needs, solve: Solver) -> Iterator[str]:
    for branch, cuda in gpus.DRIVERS.items():
        if () < needs.machine.driver_cuda < cuda and solve(_on(needs, driver_cuda=cuda)).build:
            yield f"driver {branch} or newer would make a working set"
            return


def _other_python(needs: Needs, packages: Sequence[str], solve: Solver) -> Iterator[str]:
    own = release(needs.machine.python)
    known = {python for name in packages for build in builds(name) for python in build.pythons}
    others = [python for python in known if not python.endswith("t")] if own else []
    for python in sorted(others, key=lambda each: (abs(release(each)[1] - own[-1]), each)):
        if solve(_on(needs, python=python)).build:
            yield f"Python {python} would make a working set"
            return


def _other_torch(needs: Needs, solve: Solver) -> Iterator[str]:
    if needs.provider not in NVIDIA_PROVIDERS or not (needs.torch or needs.version_of("torch")):
        return
    pins = tuple(pin for pin in needs.pins if not (pin.by or "").startswith("torch "))
    others = tuple(pair for pair in needs.installed if pair[0] != "torch")
    without = replace(needs, torch=None, pins=pins, installed=others)
    other = solve(replace(without, torch="torch"))
    if other.build and other.requirements[-1] != "torch":
        yield f"{other.requirements[-1]} would make a working set"
    if solve(without).build:
        yield "an environment without torch would make a working set"


def _fewer_pins(needs: Needs, solve: Solver) -> Iterator[str]:
    for owner in dict.fromkeys(pin.by for pin in needs.pins):
        if owner and not owner.startswith("torch "):
            rest = tuple(pin for pin in needs.pins if pin.by != owner)
            if solve(replace(needs, pins=rest)).build:
                yield f"there is a working set without what {owner} requires"


def _other_system(needs: Needs, packages: Sequence[str], solve: Solver) -> Iterator[str]:
    machine = needs.machine
    if machine.libc == "musl" and solve(_on(needs, libc="glibc", os_version=())).build:
        yield (
            "an image with glibc, such as Debian's, would make a working set; on Alpine, look for "
            "the distribution's own package of ORT"
        )
    here = (build for name in packages for build in builds(name) if machine.is_platform_of(build))
    for least in sorted({build.least for build in here}):
        if () < machine.os_version < least and solve(_on(needs, os_version=least)).build:
            yield f"{machine.libc or 'macOS'} {dotted(least)} would make a working set"
            break


def _conda(needs: Needs, packages: Sequence[str]) -> Iterator[str]:
    """Only where PyPI has nothing at all, since it is not known which GPUs conda's builds suit."""
    machine, wants_cuda = needs.machine, needs.provider == CUDA

    def fits(build: Build) -> bool:
        suits_driver = not () < machine.driver_cuda < (build.cuda or 0,)
        return machine.installs(build) and bool(build.cuda) == wants_cuda and suits_driver

    if needs.provider in (CPU, CUDA) and not any(fits(b) for n in packages for b in builds(n)):
        for build in list(filter(fits, builds(CPU_PACKAGE, "conda")))[:1]:
            cuda = f" for CUDA {build.cuda}" if build.cuda else ""
            yield f"conda-forge has {build.title}{cuda} for this Python and platform"


def _elsewhere(needs: Needs, solve: Solver) -> Iterator[str]:
    """Where no single change is enough."""
    machine = needs.machine
    if machine.driver_cuda and solve(_on(needs, driver_cuda=(), python=None)).build:
        yield "it would take both a newer driver and another Python"
    elif machine.capability and solve(_on(needs, capability=())).build:
        architecture = dotted(machine.capability).replace(".", "")
        yield f"build ORT with CMAKE_CUDA_ARCHITECTURES={architecture}, or use the CPU"
    elif needs.provider != CPU and solve(replace(needs, provider=CPU, package=None)).build:
        yield f"{CPU_PACKAGE} would run on the CPU here"
    else:
        yield "ORT would have to be built from source"
