"""The package steps of several fixes, as one step of a plan."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ortdoctor.diagnose.rules.common.installer import is_ort, requirement_name
from ortdoctor.diagnose.rules.gpu.queries import cuda_major
from ortdoctor.facts.catalog.builds import GPU_PACKAGE, cuda_of
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step
from ortdoctor.support.words import listed


def installs(fix: Fix) -> bool:
    """Whether an installer does all of it."""
    return bool(fix.steps) and all(step.kind in ("install", "uninstall") for step in fix.steps)


def installed_by(steps: Iterable[Step], *, again: bool = False) -> list[str]:
    chosen = (step for step in steps if step.kind == "install" and step.reinstall == again)
    return [text for step in chosen for text in step.packages]


def removed_by(steps: Iterable[Step]) -> list[str]:
    return [name for step in steps if step.kind == "uninstall" for name in step.packages]


def new_ort(fix: Fix, *, or_again: bool = False) -> tuple[str, str | None] | None:
    """The package of ORT that it installs, and its version if that is pinned."""
    texts = installed_by(fix.steps) + (installed_by(fix.steps, again=True) if or_again else [])
    for text in texts:
        if is_ort(requirement_name(text)):
            return requirement_name(text), text.partition("==")[2] or None
    return None


def changes_cuda(snapshot: Snapshot, fix: Fix) -> bool:
    """Whether the ORT that it installs needs other NVIDIA libraries than the one that is there."""
    ort = new_ort(fix)
    if ort is None:
        return False
    before = snapshot.runtime.package if snapshot.runtime else None
    if GPU_PACKAGE in (before, ort[0]) and before != ort[0]:
        return True
    return ort[0] == GPU_PACKAGE and cuda_of(ort[1]) != cuda_major(snapshot)


def merged(snapshot: Snapshot, fixes: Sequence[Fix]) -> Fix | None:
    """Where two of them name one package, the later has the last word."""
    steps = [step for fix in fixes for step in fix.steps]
    if not steps:
        return None
    wanted = _by_name(installed_by(steps))
    remove = list(dict.fromkeys(removed_by(steps)))
    if any(map(is_ort, wanted)) and remove:
        rivals = (snapshot.python.ort if snapshot.python else None) or ()
        remove += [o.distribution.name for o in rivals if o.distribution.name not in remove]
    result = [
        step
        for step in dict.fromkeys(steps)
        if step.reinstall and not {*map(requirement_name, step.packages)} & {*wanted, *remove}
    ]
    if remove:
        result.append(Step("uninstall", packages=tuple(remove)))
    plain = [step for step in dict.fromkeys(steps) if step.kind == "install" and not step.reinstall]
    if from_pypi := _by_name(installed_by(step for step in plain if not step.conda_packages)):
        result.append(Step("install", packages=tuple(from_pypi.values())))
    result += (step for step in plain if step.conda_packages)
    code = "\n".join(dict.fromkeys(fix.code for fix in fixes if fix.code))
    project = snapshot.python.project if snapshot.python else None
    return Fix(summary_of(result), code=None if project else code or None, steps=tuple(result))


def _by_name(requirements: Iterable[str]) -> dict[str, str]:
    return {requirement_name(text): text for text in requirements}


def summary_of(steps: Sequence[Step]) -> str:
    conda_only = [text for step in steps if not step.packages for text in step.conda_packages]
    wanted, again = installed_by(steps) + conda_only, installed_by(steps, again=True)
    gone = [name for name in removed_by(steps) if name not in map(requirement_name, wanted)]
    parts = []
    if wanted:
        instead = f", in place of {listed(gone)}" if gone else ""
        parts.append(f"install {listed(_products(wanted))}{instead}")
    elif gone:
        parts.append(f"uninstall {listed(gone)}")
    if again:
        parts.append(f"install {listed(_products(again))} again")
    return "; ".join(parts)


def _products(requirements: Sequence[str]) -> Iterator[str]:
    """Six of NVIDIA's wheels are one thing to a reader."""
    nvidia = [text for text in requirements if text.startswith("nvidia-")]
    for text in requirements:
        if len(nvidia) > 1 and text in nvidia:
            yield "NVIDIA's libraries"
        else:
            yield re.sub(r"==([\w.+]+)$", r" \1", text)
