"""Lists what lies around a failing target, for the search that leaves things out."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.python.layout import python_path
from ortdoctor.collect.python.read_environment import searches_working_folder
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.surroundings import Factor, Surroundings
from ortdoctor.system.files import Files
from ortdoctor.system.limits import unusual_limits

_MODULE_FILE = re.compile(r"(\w+)(?:\.py|\.pyc|(?:\.[\w-]+)?\.(?:so|pyd))")
_RUN_AT_START = ("sitecustomize", "usercustomize")
_MOST_MODULES = 500


def with_surroundings(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    found = Surroundings(
        variables=tuple(sorted(inspection.target.environment)),
        files=tuple(dict.fromkeys(_python_files(inspection, snapshot))),
        limits=tuple(unusual_limits(inspection.settings.limits)),
    )
    return replace(snapshot, surroundings=found)


def _python_files(inspection: Inspection, snapshot: Snapshot) -> Iterator[Factor]:
    if snapshot.python is None:
        return
    files, environment = inspection.target.files, inspection.target.environment
    users: dict[str, str | None] = dict.fromkeys(python_path(files, environment), "PYTHONPATH")
    search_path = dict.fromkeys((*users, *snapshot.python.search_path))
    for folder in search_path:
        for name, path in _modules_in(files, folder, _RUN_AT_START):
            if name in _RUN_AT_START:
                yield Factor("startup", path, users.get(folder))
        if folder.endswith("-packages"):
            names = (name for name in files.listdir(folder) if name.endswith(".pth"))
            yield from (Factor("startup", os.path.join(folder, name)) for name in names)

    if searches_working_folder(environment) and snapshot.target.working_folder:
        users = {snapshot.target.working_folder: None, **users}
    modules = [
        (name, Factor("module", path, variable))
        for folder, variable in users.items()
        for name, path in _modules_in(files, folder)
        if name not in _RUN_AT_START
    ]
    yield from _likeliest(modules, snapshot)


def _likeliest(modules: list[tuple[str, Factor]], snapshot: Snapshot) -> list[Factor]:
    """A file matters only if its name is also that of some other module."""
    known = {*sys.stdlib_module_names, "numpy", "onnxruntime"}
    for run in snapshot.runs:
        known.update(run.imports)
    modules.sort(key=lambda pair: pair[0] not in known)
    return [factor for _, factor in modules[:_MOST_MODULES]]


def _modules_in(files: Files, folder: str, only: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """The name and the path of each module and package."""
    for entry in files.listdir(folder):
        if only and not entry.startswith(only):
            continue
        path = os.path.join(folder, entry)
        if match := _MODULE_FILE.fullmatch(entry):
            yield match[1], path
        elif entry.isidentifier() and files.is_file(os.path.join(path, "__init__.py")):
            yield entry, path
