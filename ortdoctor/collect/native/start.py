"""Which ORT a program gets, and what is loaded by the time that it has it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ortdoctor.collect.host import working_folder
from ortdoctor.collect.native import contents
from ortdoctor.collect.native.contents import DYLIB_VARIABLE, has_ort_name
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.native import Route
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.record import record
from ortdoctor.system.files import Files
from ortdoctor.system.loader.base import Process
from ortdoctor.system.loader.start import start_process

_SYSTEM_RULES = ("interpreter", "System32", "KnownDLLs", "API set", "already loaded")
_MUSL_FOLDERS = ("/lib", "/usr/local/lib", "/usr/lib")
_MOST_BYTES_SCANNED = 1 << 30


@record
class Start:
    process: Process | None  # None where there is no model of the loader
    route: Route | None = None
    user: str | None = None
    asked_for: str | None = None
    ort: str | None = None
    closures: tuple[Closure, ...] = ()


def start(
    files: Files,
    entry: str,
    environment: Mapping[str, str],
    shipped: Sequence[str] = (),
    preloads: Sequence[str] = (),
) -> Start:
    """`shipped` are the copies of ORT that came with the entry, the likeliest first."""
    process = start_process(files, entry, environment, working_folder(files))
    found = _route(files, Start(process), entry, environment, shipped)
    if process is None:
        ort = found.asked_for and _without_model(files, entry, found.asked_for, environment)
        return replace(found, ort=ort)
    closures = [process.program, *(process.open(path, entry) for path in preloads)]
    name = found.ort or found.asked_for
    if name and (found.ort or found.route != "linked"):
        load = replace(process.open(name, found.user or entry), role="runtime")
        closures.append(load)
        found = replace(found, ort=load.root if load.links[0].chosen else None)
    return replace(found, closures=tuple(closures))


def copies_near(files: Files, entry: str) -> list[str]:
    """Where installers and .NET put a program's libraries."""
    here = folder_of(files.realpath(entry))
    folders = [here, *files.expand(os.path.join(here, "runtimes", "*", "native"))]
    folders += [os.path.join(here, "lib"), os.path.join(folder_of(here), "lib")]
    folders.append(os.path.join(folder_of(here), "Frameworks"))  # of a Mac application
    paths = (os.path.join(f, name) for f in folders for name in files.listdir(f))
    return [path for path in paths if has_ort_name(path) and files.is_file(path)]


def _route(
    files: Files, blank: Start, entry: str, environment: Mapping[str, str], shipped: Sequence[str]
) -> Start:
    if contents.is_ort_library(files, entry):
        return replace(blank, route="given", asked_for=entry, ort=entry)
    links = blank.process.program.links if blank.process else ()
    for link in links:
        if has_ort_name(link.name):
            ort = link.chosen.path if link.chosen else None
            return Start(blank.process, "linked", link.needed_by, link.name, ort)
    for name in filter(has_ort_name, files.binary(entry).needed):
        return Start(blank.process, "linked", entry, name)
    loaded = [x for x in links if x.chosen and x.chosen.rule not in _SYSTEM_RULES]
    for link in loaded:
        if link.chosen and contents.is_ort_library(files, link.chosen.path):  # renamed
            return Start(blank.process, "linked", link.needed_by, link.name, link.chosen.path)
    return _opened(
        files, blank, [entry, *(x.chosen.path for x in loaded if x.chosen)], environment, shipped
    )


def _opened(
    files: Files,
    blank: Start,
    binaries: Sequence[str],
    environment: Mapping[str, str],
    shipped: Sequence[str],
) -> Start:
    """ORT is not among the linked libraries, so the program's text has to tell."""
    entry, named = binaries[0], environment.get(DYLIB_VARIABLE)
    user, said = next(_users(files, binaries), (None, None))
    if said is None:
        # A launcher, as .NET's, never names ORT. A folder that it shares with others shows nothing.
        own = [p for p in shipped if p.startswith(folder_of(files.realpath(entry)))]
        return replace(blank, route="beside", asked_for=own[0]) if own else blank
    blank = replace(blank, user=user)
    if said.holds_ort:
        return replace(blank, route="static")
    if said.packs_ort:
        return blank
    # Rust's ort crate tries the program's folder before it asks the loader.
    is_ort_crate = said.variable and said.is_rust
    if named and (said.variable or not (said.names or shipped)):
        named = _beside(files, entry, named) if is_ort_crate else named
        return replace(blank, route="ORT_DYLIB_PATH", asked_for=named)
    names = [_beside(files, entry, name) if is_ort_crate else name for name in said.names]
    for name in names:
        if blank.process is None:
            reached = _without_model(files, entry, name, environment) is not None
        else:
            chosen = blank.process.copy().open(name, user or entry).links[0].chosen
            # Windows 11 has an ORT of its own, which a program that ships one does not mean.
            reached = chosen is not None and not (shipped and chosen.rule == "System32")
        if reached:
            return replace(blank, route="opened", asked_for=name)
    if shipped:
        return replace(blank, route="beside", asked_for=shipped[0])
    # A path that leads nowhere may be only the end of one that the program puts together.
    bare = [name for name in names if base_name(name) == name]
    return replace(blank, route="opened", asked_for=bare[0]) if bare else blank


def _users(files: Files, binaries: Sequence[str]) -> Iterator[tuple[str, contents.Mentions]]:
    allowance = _MOST_BYTES_SCANNED
    for path in dict.fromkeys(binaries):
        if allowance > 0 and (said := contents.mentions(files, path)).uses_ort:
            yield path, said
        allowance -= files.size(path) or 0


def _beside(files: Files, entry: str, name: str) -> str:
    path = os.path.normpath(os.path.join(folder_of(files.realpath(entry)), name))
    return path if files.is_file(path) else name


def _without_model(
    files: Files, entry: str, name: str, environment: Mapping[str, str]
) -> str | None:
    """In musl's order, only so that ORT's file can be read."""
    if base_name(name) != name:
        path = os.path.normpath(os.path.join(working_folder(files), name))
        return path if files.is_file(path) else None
    binary, origin = files.binary(entry), folder_of(files.realpath(entry))
    own = (
        folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
        for folder in binary.runpath or binary.rpath
    )
    folders = (*environment.get("LD_LIBRARY_PATH", "").split(":"), *own, *_MUSL_FOLDERS)
    paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders if folder)
    return next(filter(files.is_file, paths), None)
