"""Works out where a call of LoadLibrary for ORT looked, since Windows says only that it failed."""

from __future__ import annotations

import ntpath

from ortdoctor.collect.program.observed import SeenProcess, may_be_ort
from ortdoctor.facts.snapshot.failed_load import OpenAttempt
from ortdoctor.system.files import Files
from ortdoctor.system.loader.start import start_process


def dll_name(given: str) -> str | None:
    """As Windows completes it. None if it is not one of ORT's names."""
    name = given if "." in ntpath.basename(given) else f"{given}.dll"
    return name if may_be_ort(ntpath.basename(name)) else None


def note_failed_load(process: SeenProcess, name: str, working_folder: str) -> None:
    files, program = Files(), process.executable or ""
    model = start_process(files, program, process.environment or {}, working_folder)
    if model is None:
        return
    request, *below = model.open(name, program).links
    paths = [ntpath.join(place.path, ntpath.basename(name)) for place in request.searched]
    if ntpath.basename(name) != name and not request.chosen:
        paths = [ntpath.normpath(ntpath.join(working_folder, name))]
    for path in paths:
        process.open_attempts[path, True] = OpenAttempt(path, "ENOENT")
    for place in filter(None, (*request.skipped, request.chosen)):
        file = files.binary(place.path)
        process.open_attempts[place.path, True] = OpenAttempt(place.path, file=file, exists=True)
    missing = (link.name for link in below if link.state == "missing" and link.kind == "linked")
    process.missing_dependencies = dict.fromkeys(missing)
