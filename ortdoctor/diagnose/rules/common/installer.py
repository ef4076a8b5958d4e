"""Fixes that install packages, or say why no installer can."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ortdoctor.diagnose.rules.common.path_lists import entries_for, is_within
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step
from ortdoctor.support.paths import base_name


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
    if python is None or _obstacle(snapshot, python, requirements, ()):
        return _in_words(snapshot, summary, requirements or conda, ())
    summary = summary if reinstall else _with_project(summary, python)
    step = Step(
        "install", packages=tuple(requirements), conda_packages=tuple(conda), reinstall=reinstall
    )
    if not (requirements or goes_through_conda(python, step)):
        return Fix(f"{summary}: conda install {' '.join(conda)}, in the environment that has it")
    return Fix(summary, steps=(step,))


def replace_fix(
    snapshot: Snapshot, summary: str, requirements: Sequence[str], remove: Sequence[str]
) -> Fix:
    """Installs packages in place of others that share their files."""
    python = snapshot.python
    if python is None or _obstacle(snapshot, python, requirements, remove):
        return _in_words(snapshot, summary, requirements, remove)
    steps = [Step("uninstall", packages=tuple(remove))] if remove else []
    steps.append(Step("install", packages=tuple(requirements)))
    return Fix(_with_project(summary, python), steps=tuple(steps))


def replace_ort_fix(
    snapshot: Snapshot, summary: str, requirement: str, *, also_remove: Sequence[str] = ()
) -> Fix:
    """Every other ORT goes, since they share one folder and overwrite each other."""
    installed = (snapshot.python.ort if snapshot.python else None) or ()
    names = list(dict.fromkeys(ort.distribution.name for ort in installed))
    return replace_fix(snapshot, summary, [requirement], [*names, *also_remove])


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
    for package in filter(
        None, map(python.package, (*remove, *map(requirement_name, requirements)))
    ):
        is_own = python.prefix and is_within(snapshot, package.location, python.prefix)
        if not is_own and entries_for(snapshot, "PYTHONPATH", package.location):
            return (
                f"The {package.name} in use comes from {package.location}, on PYTHONPATH, which "
                "an install into this environment does not change: fill that folder afresh, or "
                "take it off PYTHONPATH"
            )
    if any(re.search(r"==.*(\+|\.dev)", each) for each in requirements):
        return "That version is not on PyPI, so take it from where it first came"
    return None


def requirement_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]
