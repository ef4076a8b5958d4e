"""Tries other releases of ORT, where the fault looks like ORT's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.gpu.queries import cuda_major
from ortdoctor.diagnose.solver.for_snapshot import needs_of
from ortdoctor.diagnose.solver.solve import candidates
from ortdoctor.facts.catalog.builds import GPU_PACKAGE, builds
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.report import Fix, Report
from ortdoctor.facts.snapshot.root import Snapshot

MOST_INSTALLS = 12
_ORTS_OWN = {
    "model-node-fails", "model-optimizer-fails", "wrong-result", "hang",
    "unexplained-crash", "unexplained-error",
}  # fmt: skip


class Outcome(NamedTuple):
    nearest: str | None  # the nearest release that works
    first_failing: str | None  # known only where the one before it was seen to work
    tried: dict[str, bool]


class _OutOfInstalls(Exception):
    pass


def looks_like_orts_own(report: Report) -> bool:
    runtime = report.snapshot.runtime
    errors = {each.code for each in report.findings if each.severity == "error" and not each.waived}
    return bool(runtime and runtime.package and errors and errors <= _ORTS_OWN)


def other_releases(snapshot: Snapshot) -> list[str]:
    """The releases that suit this machine, its packages, its CUDA and the model, oldest first."""
    assert snapshot.python and snapshot.runtime and snapshot.runtime.package
    package, model = snapshot.runtime.package, snapshot.model
    needs = replace(
        needs_of(snapshot, package),
        cuda=cuda_major(snapshot) if package == GPU_PACKAGE else None,
        ir=model.ir_version if model else None,
        opset=(model.opsets.get("ai.onnx") or model.opsets.get("")) if model else None,
    )
    found = candidates(needs)
    if snapshot.python.installer == "conda":
        found = [build for build in builds(package, "conda") if needs.machine.installs(build)]
    return sorted({build.version for build in found} - {snapshot.ort_version}, key=release)


def change_to(snapshot: Snapshot, version: str) -> Fix:
    assert snapshot.runtime
    wanted = [f"{snapshot.runtime.package}=={version}"]
    return install_fix(snapshot, f"change to ORT {version}", wanted, conda=wanted)


def search(current: str, others: Sequence[str], works: Callable[[str], bool]) -> Outcome:
    """`current` fails. A later release that works beats an earlier one that is no nearer."""
    later = [each for each in others if release(each) > release(current)]
    earlier = [each for each in reversed(others) if each not in later]
    tried: dict[str, bool] = {}

    def attempt(version: str) -> bool:
        if version not in tried:
            if len(tried) == MOST_INSTALLS:
                raise _OutOfInstalls
            tried[version] = works(version)
        return tried[version]

    try:
        # A bug stays mended, so the newest tells whether any later one works. Going back, an old
        # release may fail for reasons of its own, so that side is walked in growing strides.
        _narrow(later, [0, len(later) - 1], attempt)
        _narrow(earlier, [0, 2, 6, len(earlier) - 1], attempt)
    except _OutOfInstalls:
        pass
    good = [
        (index, side is earlier, each)
        for side in (later, earlier)
        for index, each in enumerate(side)
        if tried.get(each)
    ]
    back = [current, *earlier]
    edges = (new for new, old in zip(back, earlier, strict=False) if tried.get(old))
    first = next(edges, None)
    is_seen = first == current or tried.get(first or "") is False
    return Outcome(min(good)[2] if good else None, first if is_seen else None, tried)


def _narrow(side: Sequence[str], strides: Sequence[int], attempt: Callable[[str], bool]) -> None:
    """Finds a release that works, and then the nearest by halving."""
    fails = -1
    for works in sorted({index for index in strides if 0 <= index < len(side)}):
        if attempt(side[works]):
            while works - fails > 1:
                middle = (works + fails) // 2
                fails, works = (fails, middle) if attempt(side[middle]) else (middle, works)
            return
        fails = works


def told(current: str, outcome: Outcome) -> list[str]:
    results = ", ".join(
        f"{version} {'works' if outcome.tried[version] else 'fails'}"
        for version in sorted(outcome.tried, key=release)
    )
    if outcome.nearest is None:
        return [f"no other release of ORT that was tried does better: {results}"] if results else []
    summary = f"the nearest release to {current} that works is {outcome.nearest}"
    if outcome.first_failing:
        summary += f", and the first that fails is {outcome.first_failing}"
    return [summary, f"tried: {results}"]
