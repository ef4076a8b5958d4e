"""Package steps as runs of the environment's own installer: pip, uv or conda."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ortdoctor.diagnose.rules.common.installer import goes_through_conda, requirement_name
from ortdoctor.diagnose.rules.common.path_lists import is_within
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step

# Packages whose names start alike here write to one folder, so removing one guts the others.
_SHARED_FOLDER = re.compile(r"onnxruntime|nvidia-cudnn")

Words = list[str]


def as_programs(snapshot: Snapshot, steps: Sequence[Step]) -> list[Step]:
    """The same steps, with each install and uninstall as programs to run on `snapshot.python`."""
    python, result, pending = snapshot.python, list[Step](), list(steps)
    while pending:
        step = pending.pop(0)
        if step.kind not in ("install", "uninstall"):
            result.append(step)
            continue
        assert python, "only a Python environment has packages"
        if step.kind == "install":
            commands = _installing(python, step)
        elif pending and _is_plain_install(python, pending[0]):
            commands = _replacing(snapshot, python, step.packages, pending.pop(0).packages)
        else:
            commands = _uninstalling(python, step.packages)
        result += (Step("run", words=tuple(words)) for words in commands)
    return result


def _is_plain_install(python: PythonFacts, step: Step) -> bool:
    return step.kind == "install" and not (step.reinstall or goes_through_conda(python, step))


def _installing(python: PythonFacts, step: Step) -> Iterator[Words]:
    if goes_through_conda(python, step):
        force = ["--force-reinstall"] if step.reinstall else []
        yield [*_conda(python, "install"), "-c", "conda-forge", *force, *step.conda_packages]
        return
    # uv links files out of its cache, so the cached copy may be damaged as well.
    afresh = ["--no-cache"] if step.reinstall and python.installer == "uv" else []
    yield from _ensure_pip(python)
    yield _install(python, [*afresh, *step.packages], force=step.reinstall)


def _uninstalling(python: PythonFacts, names: Sequence[str]) -> Iterator[Words]:
    by_conda = [name for name in names if _is_from_conda(python, name)]
    if by_conda:
        yield [*_conda(python, "remove"), "--force", *by_conda]
    if by_pip := [name for name in names if name not in by_conda]:
        yield from _ensure_pip(python)
        yield [*_pip(python, "uninstall"), *by_pip]


def _replacing(
    snapshot: Snapshot, python: PythonFacts, remove: Sequence[str], requirements: Sequence[str]
) -> Iterator[Words]:
    """An uninstall that an install follows.

    No installer does that in one transaction, so the new ones go in first. If they cannot be had,
    the command stops with nothing removed. Removing the old ones then takes files of the new ones
    along, which the last step puts back from the installer's cache.
    """
    wanted = list(map(requirement_name, requirements))
    folders = set(map(_folder_of, remove)) - {None}
    sharing = [name for name in wanted if _folder_of(name) in folders]
    # What a virtual environment borrows cannot be removed from it, only hidden by its own copy.
    borrowed = [name for name in (*remove, *sharing) if _is_borrowed(snapshot, python, name)]
    by_conda = [name for name in remove if _is_from_conda(python, name)]
    by_pip = [name for name in remove if name not in (*borrowed, *by_conda, *wanted)]

    # An installer fetches nothing for a package that it believes to be there.
    is_there = any(python.package(name) for name in sharing)
    yield from _ensure_pip(python)
    yield _install(python, requirements, force=is_there)
    yield from _uninstalling(python, by_conda)
    if by_conda or by_pip:
        yield [*_pip(python, "uninstall"), *by_pip, *sharing]
        yield _install(python, requirements, force=bool({*borrowed} & {*wanted}))
    elif is_there:
        yield _install(python, requirements, force=False)  # for its dependencies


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


def _conda(python: PythonFacts, verb: str) -> Words:
    return [python.conda_command, verb, "-y", "-p", python.prefix or ""]


def _pip(python: PythonFacts, verb: str) -> Words:
    if python.installer == "uv":
        return ["uv", "pip", verb, "--python", python.executable]
    pip = [python.executable, "-m", "pip"]
    if python.is_embedded and not python.has_pip:  # so the pip of an installed Python fills it
        pip = ["py", "-m", "pip", "--python", python.executable]
    return [*pip, verb, *(["-y"] if verb == "uninstall" else [])]


def _install(python: PythonFacts, requirements: Sequence[str], *, force: bool) -> Words:
    again = ["--reinstall" if python.installer == "uv" else "--force-reinstall", "--no-deps"]
    return [*_pip(python, "install"), *(again if force else ()), *requirements]


def _ensure_pip(python: PythonFacts) -> list[Words]:
    is_needed = python.installer != "uv" and not (python.has_pip or python.is_embedded)
    return [[python.executable, "-m", "ensurepip"]] if is_needed else []
