"""Fixes that install packages, or say why no installer can."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ortdoctor.diagnose.rules.common.path_lists import entries_for, is_within
from ortdoctor.diagnose.rules.common.queries import ort_location
from ortdoctor.facts.catalog.providers import PROVIDERS
from ortdoctor.facts.catalog.releases import FIRST_WITH_PRELOAD_DLLS, release
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step
from ortdoctor.support.paths import base_name

_CHOSEN_BY_SOLVER = re.compile(r"onnxruntime|numpy|nvidia-")
_REFUSAL = "no install from PyPI would work here: "


def install_fix(
    snapshot: Snapshot,
    summary: str,
    requirements: Sequence[str],
    *,
    conda: Sequence[str] = (),
    reinstall: bool = False,
) -> Fix:
    """`requirements` are PyPI's; `conda` is what conda-forge calls the same, if it has it.

    `reinstall` lays the same files down again and leaves dependencies alone.
    Where no installer may be used, the summary names the packages and there is no command.
    """
    python = snapshot.python
    step = Step(
        "install", packages=tuple(requirements), conda_packages=tuple(conda), reinstall=reinstall
    )
    is_for_conda = python and goes_through_conda(python, step)  # whose own solver chooses
    if not (reinstall or is_for_conda) and _has_versions_to_choose(requirements):
        return replace_fix(snapshot, summary, requirements, ())
    if python is None or _obstacle(snapshot, python, requirements, ()):
        return _in_words(snapshot, summary, requirements or conda, ())
    summary = summary if reinstall else _with_project(summary, python)
    if not (requirements or goes_through_conda(python, step)):
        return Fix(f"{summary}: conda install {' '.join(conda)}, in the environment that has it")
    return Fix(summary, steps=(step,))


def replace_fix(
    snapshot: Snapshot,
    summary: str,
    requirements: Sequence[str],
    remove: Sequence[str],
    **limits: object,
) -> Fix:
    """Installs packages in place of others that share their files.

    The solver chooses the versions, within the requirements and `limits`, which are fields of its
    `Needs`. Where nothing would work, the fix says why and has no steps.
    """
    python = snapshot.python
    if python and _has_versions_to_choose(requirements):
        from ortdoctor.diagnose.solver.for_snapshot import choose

        choice = choose(snapshot, requirements, remove, **limits)
        if choice.refusal:
            return Fix(f"{_REFUSAL}{choice.refusal}")
        if choice.build and choice.build.package not in map(requirement_name, requirements):
            summary = f"change to {choice.build.title}, which can run here"
        requirements, remove = choice.requirements, choice.remove
        summary += _then_reach(snapshot, requirements)
    if python is None or _obstacle(snapshot, python, requirements, remove):
        return _in_words(snapshot, summary, requirements, remove)
    steps = [Step("uninstall", packages=tuple(remove))] if remove else []
    steps.append(Step("install", packages=tuple(requirements)))
    return Fix(_with_project(summary, python), steps=tuple(steps))


def replace_ort_fix(
    snapshot: Snapshot,
    summary: str,
    requirement: str,
    *,
    also_remove: Sequence[str] = (),
    **limits: object,
) -> Fix:
    """Every other ORT goes, since they share one folder and overwrite each other."""
    installed = (snapshot.python.ort if snapshot.python else None) or ()
    names = list(dict.fromkeys(ort.distribution.name for ort in installed))
    return replace_fix(snapshot, summary, [requirement], [*names, *also_remove], **limits)


def newer_ort_fix(snapshot: Snapshot, what: str, number: int) -> Fix:
    """The nearest release that reads that IR version or opset."""
    limit = {"IR version": "ir", "ai.onnx opset": "opset"}.get(what)
    package = snapshot.runtime.package if snapshot.runtime else None
    if limit and package and snapshot.python and snapshot.python.installer != "conda":
        return replace_fix(snapshot, "upgrade ORT", [package], (), **{limit: number})
    return Fix("upgrade ORT, if a release reads it yet")


def is_refusal(fix: Fix) -> bool:
    return fix.summary.startswith(_REFUSAL)


def _has_versions_to_choose(requirements: Sequence[str]) -> bool:
    return any(_CHOSEN_BY_SOLVER.match(text) for text in requirements)


def _then_reach(snapshot: Snapshot, requirements: Sequence[str]) -> str:
    """The loader does not look where NVIDIA's wheels put their libraries."""
    if snapshot.request.preload or not any(text.startswith("nvidia-") for text in requirements):
        return ""
    if release(ort_after(snapshot, requirements)) >= FIRST_WITH_PRELOAD_DLLS:
        return "; then call onnxruntime.preload_dlls()"
    return "; then put the wheels' folders on the library path"


def ort_after(snapshot: Snapshot, requirements: Sequence[str]) -> str | None:
    """ORT's version, once those are installed."""
    for text in requirements:
        name, _, version = text.partition("==")
        if version and is_ort(name):
            return version
    return snapshot.ort_version


def is_ort(name: str) -> bool:
    """Whether it is a package that fills the onnxruntime folder, as a plugin does not."""
    return any(name in provider.distributions for provider in PROVIDERS)


def goes_through_conda(python: PythonFacts, install: Step) -> bool:
    prefers_conda = python.installer == "conda" or not install.packages
    return bool(install.conda_packages) and python.kind == "conda" and prefers_conda


def _with_project(summary: str, python: PythonFacts) -> str:
    if python.lock_file is None:
        return summary
    lock = base_name(python.lock_file)
    return f"{summary}; change the project too, or the next sync with {lock} undoes this"


def _in_words(
    snapshot: Snapshot, summary: str, requirements: Sequence[str], remove: Sequence[str]
) -> Fix:
    python, names = snapshot.python, " ".join(requirements)
    if python is None:
        return Fix(f"{summary}: {names}")
    return Fix(f"{summary}: {names}. {_obstacle(snapshot, python, requirements, remove)}")


def _obstacle(
    snapshot: Snapshot, python: PythonFacts, requirements: Sequence[str], remove: Sequence[str]
) -> str | None:
    """Why the command would be refused, change nothing that is imported, or leave less."""
    if python.externally_managed:
        return "The system manages this Python, so use its package manager or a virtual environment"
    for name in (*remove, *map(requirement_name, requirements)):
        package = python.package(name)
        location = package.location if package else None
        if is_ort(name) and not python.ort:  # Its metadata may have been pruned.
            location = ort_location(snapshot)
        if location is None or (python.prefix and is_within(snapshot, location, python.prefix)):
            continue
        if entries_for(snapshot, "PYTHONPATH", location):
            return (
                f"The {name} in use comes from {location}, on PYTHONPATH, which "
                "an install into this environment does not change: fill that folder afresh, or "
                "take it off PYTHONPATH"
            )
    if any(re.search(r"==.*(\+|\.dev)", each) for each in requirements):
        return "That version is not on PyPI, so take it from where it first came"
    return None


def requirement_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]
