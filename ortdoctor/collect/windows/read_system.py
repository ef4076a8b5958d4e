"""Collects what only a Windows target has."""

from __future__ import annotations

import ntpath
import os
import sys
from collections.abc import Iterator
from dataclasses import fields

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.windows.symbols import Symbols
from ortdoctor.facts.catalog.releases import before, release
from ortdoctor.facts.catalog.windows_versions import (
    CPP_LIBRARY,
    CPP_LIBRARY_FOLDERS,
    DIRECTML,
    DML,
    FIRST_CPP_LIBRARY_FOR_CONSTANT_MUTEX,
)
from ortdoctor.facts.snapshot.linking import Link
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.windows import Adapter, CppLibrary, DirectX, WindowsFacts
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.system import find_system, is_running_system


def collect_windows(inspection: Inspection, snapshot: Snapshot) -> WindowsFacts:
    files = inspection.target.files
    system = find_system(files, snapshot.target.platform.machine)
    folder = system.system if system else None
    libraries = tuple(_cpp_libraries(files, snapshot, folder))
    versions = [library.version for library in libraries]
    versions += (files.binary(path).file_version for path in _chosen(snapshot, CPP_LIBRARY))
    has_old = any(before(version, FIRST_CPP_LIBRARY_FOR_CONSTANT_MUTEX) for version in versions)
    symbols = Symbols(files, snapshot, inspection.deadline)
    return WindowsFacts(
        system_folder=folder,
        build=_build(files, folder) if folder else None,
        cpp_libraries=libraries,
        need_new_cpp_library=symbols.constant_mutex_users() if has_old else None,
        missing_imports=symbols.missing_imports(),
        directml_beside_ort=_directml_beside_ort(files, snapshot),
        directx=_directx(inspection, snapshot),
    )


def _build(files: Files, system_folder: str) -> int | None:
    if sys.platform == "win32" and is_running_system(files):
        return sys.getwindowsversion().build
    version = release(files.binary(os.path.join(system_folder, "kernel32.dll")).file_version)
    return version[2] if version else None


def _links(snapshot: Snapshot, name: str) -> Iterator[Link]:
    for closure in snapshot.closures or ():
        yield from (link for link in closure.links if link.name.lower() == name)


def _chosen(snapshot: Snapshot, name: str) -> list[str]:
    return [link.chosen.path for link in _links(snapshot, name) if link.chosen]


def _cpp_libraries(files: Files, snapshot: Snapshot, system: str | None) -> Iterator[CppLibrary]:
    places: list[tuple[str, str | None]] = (
        [(os.path.join(system, CPP_LIBRARY), None)] if system else []
    )
    for site in snapshot.python.search_path if snapshot.python else ():
        for parts in (folder.split("/") for folder in CPP_LIBRARY_FOLDERS):
            places.append((os.path.join(site, *parts, CPP_LIBRARY), parts[0]))
    for path, package in places:
        if files.is_file(path):
            yield CppLibrary(path, files.binary(path).file_version, package)


def _directml_beside_ort(files: Files, snapshot: Snapshot) -> str | None:
    for link in _links(snapshot, DIRECTML):
        folder = link.needed_by.removesuffix(ntpath.basename(link.needed_by))
        return next((folder + n for n in files.listdir(folder) if n.lower() == DIRECTML), None)
    return None


def _directx(inspection: Inspection, snapshot: Snapshot) -> DirectX | None:
    if snapshot.run_of(DML) is None and not any(_links(snapshot, DIRECTML)):
        return None
    request = {"directml": next(iter(_chosen(snapshot, DIRECTML)), None)}
    child = inspection.probe("directx", request)
    if child is None or not child.events_named("dlls"):
        return None
    missing = tuple(child.events_named("dlls")[0]["missing"])
    names = [field.name for field in fields(Adapter)]
    adapters = tuple(
        Adapter(**{name: event[name] for name in names if name in event})
        for event in child.events_named("adapter")
    )
    for event in child.events_named("listed"):
        return DirectX(missing, adapters, event["error"])
    return DirectX(missing)
