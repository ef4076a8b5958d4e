"""Works out which ORT each module of a process gets, where there is more than one to be had."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ortdoctor.collect.native import contents
from ortdoctor.collect.native.bringers import package_and_dependents
from ortdoctor.collect.native.start import start
from ortdoctor.facts.snapshot.shared_process import OrtInProcess, OrtUser, SharedProcess
from ortdoctor.support.paths import base_name
from ortdoctor.system.files import Files
from ortdoctor.system.loader.links import missing_versions

MOST_USERS = 20
_MOST_MODULES = 500
# Ort::Global<void>::api_, and the static variable of Ort::detail::Global::Api in later headers.
_API_VARIABLE = re.compile(r"_ZN3Ort6GlobalIvE4api_E|_ZZN3Ort6detail6Global3Api\w*E3api")


def shared_process(
    files: Files,
    modules: Sequence[str],
    environment: Mapping[str, str],
    *,
    pid: int | None = None,
    plugins: Sequence[str] = (),
    at_start: Collection[str] = (),
) -> SharedProcess | None:
    """None unless two copies of ORT meet, or a module does not get the ORT that it was built for.

    `modules` are in the process, in order, and `plugins` are assumed to follow them. What those
    that were loaded `at_start` export overrides the same names in all others.
    """
    modules = list(dict.fromkeys(map(files.realpath, modules)))[:_MOST_MODULES]
    loaded = [path for path in modules if _is_ort(files, path)]
    users: list[OrtUser] = []
    for path in dict.fromkeys((*modules, *map(files.realpath, plugins))):
        name = next(filter(contents.has_ort_name, files.binary(path).needed), None)
        if name is None or len(users) == MOST_USERS or _is_orts_own(path):
            continue
        own = start(files, path, environment).ort
        brings = own and files.realpath(own)
        # The loader answers a name with a file that it already has, before it searches.
        gets = next((each for each in loaded if _answers_to(files, each, name)), None)
        if gets is None and brings and (brings in loaded or path not in modules):
            gets = brings
            if brings not in loaded:
                loaded.append(brings)
        if gets:
            lacking = missing_versions(name, files.binary(path), files.binary(gets))
            users.append(OrtUser(path, gets, brings, lacking, is_assumed=path not in modules))
    paths = list(dict.fromkeys((*loaded, *(user.brings for user in users if user.brings))))
    if len(paths) < 2 and not any(user.missing_versions or user.is_assumed for user in users):
        return None
    copies = (_describe(files, path, path in loaded) for path in paths)
    detailed = (_with_api(files, user, at_start) for user in users)
    return SharedProcess(tuple(copies), tuple(detailed), pid)


def _is_ort(files: Files, path: str) -> bool:
    return "onnxruntime" in base_name(path).lower() and contents.is_ort_library(files, path)


def _is_orts_own(path: str) -> bool:
    return "onnxruntime_providers_" in base_name(path)


def _answers_to(files: Files, path: str, name: str) -> bool:
    binary = files.binary(path)
    if binary.format == "pe":
        return base_name(path).lower() == name.lower()
    return binary.soname == name


def _describe(files: Files, path: str, is_loaded: bool) -> OrtInProcess:
    package, dependents = package_and_dependents(files, path)
    return OrtInProcess(path, contents.version_of(files, path), is_loaded, package, dependents)


def _with_api(files: Files, user: OrtUser, at_start: Collection[str]) -> OrtUser:
    variable = None
    if files.binary(user.path).format == "elf":
        from ortdoctor.system.binaries.elf import exported_symbols

        is_global = user.path in map(files.realpath, at_start)
        for symbol in exported_symbols(files.host_path(user.path)):
            if (symbol.unique or is_global) and _API_VARIABLE.fullmatch(symbol.name):
                variable = symbol.name
    api = contents.requested_api(files, user.path)
    return replace(user, api_requested=api, api_variable=variable)
