"""Fixes that use the environment's own installer: pip, uv or conda."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ortdoctor.diagnose.rules.common.path_lists import entries_for, is_within
from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

# Packages whose names start alike here write to one folder, so removing one guts the others.
_SHARED_FOLDER = re.compile(r"onnxruntime|nvidia-cudnn")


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
    if conda and python.kind == "conda" and (python.installer == "conda" or not requirements):
        force = ["--force-reinstall"] if reinstall else []
        words = [*_conda(python, "install"), "-c", "conda-forge", *force, *conda]
        return command_fix(snapshot, summary, words)
    if not requirements:  # the package is conda's, and this environment is not
        return Fix(f"{summary}: conda install {' '.join(conda)}, in the environment that has it")
    install = _install(python, requirements, force=reinstall)
    if reinstall and python.installer == "uv":
        # uv links files out of its cache, so the cached copy may be damaged as well.
        install.insert(-len(requirements), "--no-cache")
    return command_fix(snapshot, summary, *_ensure_pip(python), install)


def replace_fix(
    snapshot: Snapshot, summary: str, requirements: Sequence[str], remove: Sequence[str]
) -> Fix:
    """Installs packages in place of others that share their files.

    No installer does that in one transaction, so the new ones go in first. If they cannot be had,
    the command stops with nothing removed. Removing the old ones then takes files of the new ones
    along, which the last step puts back from the installer's cache.
    """
    python = snapshot.python
    if python is None or _obstacle(snapshot, python, requirements, remove):
        return _in_words(snapshot, summary, requirements, remove)
    wanted = list(map(_name, requirements))
    folders = set(map(_folder_of, remove)) - {None}
    sharing = [name for name in wanted if _folder_of(name) in folders]
    # What a virtual environment borrows cannot be removed from it, only hidden by its own copy.
    borrowed = [name for name in (*remove, *sharing) if _is_borrowed(snapshot, python, name)]
    by_conda = [name for name in remove if _is_from_conda(python, name)]
    by_pip = [name for name in remove if name not in (*borrowed, *by_conda, *wanted)]

    # An installer fetches nothing for a package that it believes to be there.
    is_there = any(python.package(name) for name in sharing)
    commands = [*_ensure_pip(python), _install(python, requirements, force=is_there)]
    if by_conda:
        commands.append([*_conda(python, "remove"), "--force", *by_conda])
    if by_conda or by_pip:
        commands.append([*_pip(python, "uninstall"), *by_pip, *sharing])
        commands.append(_install(python, requirements, force=bool({*borrowed} & {*wanted})))
    elif is_there:
        commands.append(_install(python, requirements, force=False))  # for its dependencies
    return command_fix(snapshot, _with_project(summary, python), *commands)


def replace_ort_fix(
    snapshot: Snapshot, summary: str, requirement: str, *, also_remove: Sequence[str] = ()
) -> Fix:
    """Every other ORT goes, since they share one folder and overwrite each other."""
    installed = (snapshot.python.ort if snapshot.python else None) or ()
    names = list(dict.fromkeys(ort.distribution.name for ort in installed))
    return replace_fix(snapshot, summary, [requirement], [*names, *also_remove])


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
    for package in filter(None, map(python.package, (*remove, *map(_name, requirements)))):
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


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _folder_of(name: str) -> str | None:
    match = _SHARED_FOLDER.match(name)
    return match[0] if match else None


def _is_borrowed(snapshot: Snapshot, python: PythonFacts, name: str) -> bool:
    package = python.package(name)
    if package is None or python.kind != "venv" or python.prefix is None:
        return False
    return not is_within(snapshot, package.location, python.prefix)


def _is_from_conda(python: PythonFacts, name: str) -> bool:
    """Each installer removes only its own. A package with no metadata for pip is conda's."""
    package = python.package(name)
    if package is None:
        return python.installer == "conda"
    return python.kind == "conda" and package.installer == "conda"


def _conda(python: PythonFacts, verb: str) -> list[str]:
    return [python.conda_command, verb, "-y", "-p", python.prefix or ""]


def _pip(python: PythonFacts, verb: str) -> list[str]:
    if python.installer == "uv":
        return ["uv", "pip", verb, "--python", python.executable]
    return [python.executable, "-m", "pip", verb, *(["-y"] if verb == "uninstall" else [])]


def _install(python: PythonFacts, requirements: Sequence[str], *, force: bool) -> list[str]:
    again = ["--reinstall" if python.installer == "uv" else "--force-reinstall", "--no-deps"]
    return [*_pip(python, "install"), *(again if force else ()), *requirements]


def _ensure_pip(python: PythonFacts) -> list[list[str]]:
    is_needed = python.installer != "uv" and not python.has_pip
    return [[python.executable, "-m", "ensurepip"]] if is_needed else []
