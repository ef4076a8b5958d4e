"""Holds the names by which a program tried to load ORT against the files that exist."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterator

from ortdoctor.collect.host import working_folder
from ortdoctor.collect.program.observed import Observed, SeenProcess, may_be_ort
from ortdoctor.facts.snapshot.failed_load import FailedLoad
from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.system.files import Files

_MOST_PROCESSES = 4
_MOST_NEARBY = 12
_MOST_ENTRIES = 3000  # in each tree that is searched
_DEEPEST = 5  # enough for runtimes/linux-x64/native in a folder of its own
_SYSTEM_FOLDER = re.compile(r"(/(usr|lib|lib64|s?bin|proc|sys|dev)|[a-z]:\\windows)([/\\]|$)", re.I)


def failed_loads(observed: Observed) -> tuple[FailedLoad, ...]:
    failed = [each for each in observed.processes if _tried_in_vain(each)]
    users = {x.executable for x in observed.processes if x.loads_ort and x not in failed}
    loads = []
    for process in failed:
        by_loader = any(each.by_loader for each in process.open_attempts.values())
        has_failed = bool(observed.exit_code) and process.exit_code != 0
        if users:
            # A launcher may try one place, and then start the program with another.
            matters = by_loader and has_failed and process.executable not in users
        else:
            # A script that only looks for the file may be about to download it.
            matters = by_loader or has_failed
        if matters:
            loads.append(process)
    return tuple(map(_describe, loads[:_MOST_PROCESSES]))


def _tried_in_vain(process: SeenProcess) -> bool:
    if not (process.open_attempts and process.executable):
        return False
    if not process.loads_ort:
        opened = (each.file for each in process.open_attempts.values() if each.file)
        own = Files().binary(process.executable)
        is_usable = any(_suits(file, own) for file in opened)
        return bool(process.missing_dependencies) or not is_usable
    # A load that lacks a dependency maps the library for a moment.
    mapped = (path for path in process.libraries or () if may_be_ort(os.path.basename(path)))
    is_gone = all(path in process.unloaded for path in mapped)
    return bool(process.missing_dependencies) and (is_gone or process.exit_code == 127)


def _suits(library: Binary, program: Binary) -> bool:
    is_alike = (library.format, library.machine) == (program.format, program.machine)
    return is_alike and not library.damage


def _describe(process: SeenProcess) -> FailedLoad:
    files, attempts = Files(), tuple(process.open_attempts.values())
    tried = {each.path for each in attempts}
    found = dict.fromkeys(_files_near(files, process))
    nearby = [path for path in found if path not in tried and files.is_file(path)]
    return FailedLoad(
        process.pid,
        files.binary(process.executable or ""),
        attempts,
        tuple(process.missing_dependencies),
        tuple(map(files.binary, nearby[:_MOST_NEARBY])),
        process.failed_plugin,
    )


def _files_near(files: Files, process: SeenProcess) -> Iterator[str]:
    """Files beside a plugin come first, and then those in the folders that were tried."""
    if process.failed_plugin:
        yield from _search(files, os.path.dirname(process.failed_plugin), depth=1)
    tried = list(dict.fromkeys(os.path.dirname(path) for path, _ in process.open_attempts))
    for folder in tried:
        yield from _search(files, folder, depth=0)
    own = os.path.dirname(process.executable or "")
    homes = (own, os.path.join(os.path.dirname(own), "lib"), working_folder(files))
    # Where a folder that was tried does not exist, its neighbours may be what was meant.
    parents = (os.path.dirname(folder) for folder in tried if not files.is_dir(folder))
    for folder in list(dict.fromkeys((*tried[:8], *homes, *parents)))[:16]:
        is_root = os.path.dirname(folder) == folder
        if not (is_root or _SYSTEM_FOLDER.match(folder)):
            yield from _search(files, folder, _DEEPEST)
    yield from _search(files, "/usr/local/lib", depth=0)


def _search(files: Files, top: str, depth: int) -> Iterator[str]:
    """Breadth first, except that a folder named for ORT goes ahead."""
    waiting, entries = deque([(top, 0)]), 0
    while waiting and entries < _MOST_ENTRIES:
        folder, level = waiting.popleft()
        names = files.listdir(folder)
        entries += len(names)
        for name in names:
            path = os.path.join(folder, name)
            if may_be_ort(name):
                yield path
            elif level < depth and not name.startswith(".") and files.is_dir(path):
                is_ahead = "onnxruntime" in path[len(top) :].lower()
                waiting.insert(0 if is_ahead else len(waiting), (path, level + 1))
