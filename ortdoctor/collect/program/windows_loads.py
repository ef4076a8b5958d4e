"""Works out where a call of LoadLibrary looked for ORT, since Windows says only that it failed."""

from __future__ import annotations

import ntpath

from ortdoctor.collect.native.contents import has_ort_name
from ortdoctor.collect.program.observed import SeenProcess, may_be_ort
from ortdoctor.facts.snapshot.failed_load import OpenAttempt
from ortdoctor.facts.snapshot.linking import Link
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.model import WindowsProcess
from ortdoctor.system.windows.loader.search import Load


def dll_name(given: str) -> str:
    """As Windows completes it."""
    return given if "." in ntpath.basename(given) else f"{given}.dll"


def leads_to_ort(files: Files, name: str, folder: str) -> bool:
    """Whether it is one of ORT's names, or a file that links ORT. `folder` is the program's."""
    if may_be_ort(ntpath.basename(name)):
        return True
    return any(map(has_ort_name, files.binary(ntpath.join(folder, name)).needed))


def note_failed_load(process: SeenProcess, name: str, flags: int, working_folder: str) -> None:
    files, program = Files(), process.executable or ""
    if files.binary(program).format != "pe":
        return
    model = WindowsProcess(files, program, process.environment or {}, working_folder)
    search = Load(flags & sum(Load))
    request, *below = model.load(name, program, search).links
    if not may_be_ort(ntpath.basename(name)):
        _note_plugin(files, process, request, below)
        return
    if ntpath.basename(name) != name and not request.chosen:
        path = ntpath.normpath(ntpath.join(working_folder, name))
        process.open_attempts[path, True] = OpenAttempt(path, "ENOENT")
    _note_search(files, process, request)
    process.missing_dependencies = dict.fromkeys(link.name for link in _missing(below))


def _note_plugin(files: Files, process: SeenProcess, request: Link, below: list[Link]) -> None:
    """If it lacks something else too, its host may search folders of which nothing is known."""
    damaged = (link for link in below if link.chosen and files.binary(link.chosen.path).damage)
    failed = [*_missing(below), *damaged]
    if request.chosen and failed and all(has_ort_name(link.name) for link in failed):
        process.failed_plugin = request.chosen.path
        _note_search(files, process, failed[0])


def _note_search(files: Files, process: SeenProcess, link: Link) -> None:
    for place in link.searched if ntpath.basename(link.name) == link.name else ():
        path = ntpath.join(place.path, link.name)
        process.open_attempts[path, True] = OpenAttempt(path, "ENOENT")
    for place in filter(None, (*link.skipped, link.chosen)):
        file = files.binary(place.path)
        process.open_attempts[place.path, True] = OpenAttempt(place.path, file=file, exists=True)


def _missing(links: list[Link]) -> list[Link]:
    return [link for link in links if link.state == "missing" and link.kind == "linked"]
