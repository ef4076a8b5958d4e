"""What `advise` says: a working set for a machine, within what the user has written down."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from ortdoctor.diagnose.rules.common.installer import is_ort
from ortdoctor.diagnose.solver.needs import Needs, Solution
from ortdoctor.diagnose.solver.obstacles import obstacle
from ortdoctor.diagnose.solver.pins import allows, applying
from ortdoctor.diagnose.solver.solve import solve
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.builds import CPU_PACKAGE, builds, newest_release
from ortdoctor.facts.catalog.known_bugs import bugs_of
from ortdoctor.facts.catalog.releases import FIRST_WITH_PRELOAD_DLLS, dotted, release
from ortdoctor.facts.snapshot.python import Pin
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.words import listed

_OLDEST_MACOS_IN_USE = (13, 0)


def advice(needs: Needs, wanted: Sequence[Pin], limits: Sequence[Pin] = ()) -> Solution:
    """`wanted` are packages that will be installed too, and `limits` only bind others."""
    pairs = [(pin, applying(pin.requirement, needs.machine)) for pin in wanted]
    asked = [(pin, each) for pin, each in pairs if each]
    orts = {each.name: each for _, each in asked if is_ort(each.name)}
    torch = next((f"torch{each.specifier}" for _, each in asked if each.name == "torch"), None)
    free = replace(needs, torch=torch)
    bound = replace(free, pins=(*needs.pins, *wanted, *limits))
    if len(orts) > 1:
        why = f"{listed(orts)} install the same folder and overwrite each other; keep one"
        return Solution(reasons=(why, *_instead(free)))
    if not orts:
        return _completed(solve(bound), bound)

    (ort,) = orts.values()
    own = providers.of_distribution(ort.name)
    assert own
    gives = (CPU, own.name, *([providers.describe("trt").name] if own.library == "cuda" else []))
    if needs.provider not in gives:
        why = f"{ort.name} has no {providers.title(needs.provider)} provider"
        return Solution(reasons=(why, *_instead(free)))
    if not any(allows(ort, build.version) for build in builds(ort.name)):
        why = f"no release in this doctor's table, which ends at {newest_release()}, meets {ort}"
        return Solution(reasons=(why, *_instead(free)))
    bound = replace(bound, package=ort.name)
    solution, as_written = solve(bound), tuple(_as_written(ort, bound))
    if solution.build is None:
        others = (reason for reason in solution.reasons if "without what" not in reason)
        reasons = (*(as_written or others), *_instead(free))
        return Solution(reasons=reasons if len(reasons) > 1 else solution.reasons)
    return _completed(replace(solution, reasons=(*as_written, *solution.reasons)), bound)


def _as_written(ort: Requirement, needs: Needs) -> Iterator[str]:
    """What is wrong with the release that an installer would pick by itself."""
    fitting = (build for build in builds(ort.name) if needs.machine.installs(build))
    build = next((each for each in fitting if allows(ort, each.version)), None)
    if build is None:
        where = f"Python {needs.machine.python} on {needs.machine.platform}"
        yield f"{ort.name}{ort.specifier} has no wheel for {where}"
    elif found := obstacle(build, needs):
        yield f"as it is written, {build.title} would be installed, but {found.why}"
    else:
        for bug in bugs_of(build.version, build.system, build.machine, build.package):
            yield f"as it is written, {build.title} would be installed, which {bug.what}"


def _instead(needs: Needs) -> Iterator[str]:
    solution = solve(needs)
    if solution.build:
        yield f"this would work in its place: {' '.join(solution.requirements)}"


def _completed(solution: Solution, needs: Needs) -> Solution:
    build, machine = solution.build, needs.machine
    if build is None:
        return solution
    requirements, reasons = list(solution.requirements), list(solution.reasons)
    if build.least > ((2, 28) if build.libc else _OLDEST_MACOS_IN_USE) and not machine.os_version:
        reasons.append(f"{build.title} needs {build.libc or 'macOS'} {dotted(build.least)}")
        on_older = solve(replace(needs, machine=replace(machine, os_version=_OLDEST_MACOS_IN_USE)))
        if build.system == "macos" and on_older.build:
            # An installer then takes the newest that has a wheel for the macOS that it finds.
            requirements[0] = f"{build.package}>={on_older.build.version},<={build.version}"
    if any(text.startswith("nvidia-") for text in requirements):
        reach = "put the folders site-packages/nvidia/*/lib (on Windows, bin) on the library path"
        if release(build.version) >= FIRST_WITH_PRELOAD_DLLS:
            reach = "call onnxruntime.preload_dlls() before creating a session"
        reasons.append(f"ORT does not find NVIDIA's wheels by itself: {reach}")
    if not reasons:
        title = "the newest" if needs.version_of(build.package) != build.version else "an installed"
        reasons.append(f"{build.title} is {title} release that fits")
    if build.package != CPU_PACKAGE and needs.version_of(CPU_PACKAGE):
        reasons.append(f"{CPU_PACKAGE} has to go, since the two install the same folder")
    return replace(
        solution, requirements=tuple(requirements), reasons=tuple(dict.fromkeys(reasons))
    )
