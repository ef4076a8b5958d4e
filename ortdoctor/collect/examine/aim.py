"""From a process that was examined, to the install that it used."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ortdoctor.collect.examine.sighting import Sighting
from ortdoctor.collect.host import working_folder
from ortdoctor.collect.native.contents import has_ort_name
from ortdoctor.collect.native.start import copies_near, start
from ortdoctor.collect.python.interpreters import find_interpreter, on_path
from ortdoctor.collect.python.layout import read_layout
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.support.errors import InputError
from ortdoctor.support.paths import base_name, folder_of

_EXTENSION = re.compile(r"(.*)[/\\]onnxruntime[/\\]capi[/\\]onnxruntime_pybind11_state.*")
_SITE = re.compile(r"(.*?)[/\\](local/)?(lib(64)?/python[^/]+|Lib)[/\\]\w+-packages", re.I)


def install_of(sighting: Sighting) -> tuple[str | None, dict[str, str]]:
    """The target, if there is one, and the variables under which a probe meets the same ORT."""
    files, process, variables = sighting.files, sighting.process, dict(sighting.variables)
    libraries = process.libraries or ()
    site = next((found[1] for found in map(_EXTENSION.fullmatch, libraries) if found), None)
    if site is None and any(has_ort_name(path) for path in libraries):
        return _native(sighting), variables
    pythons = list(dict.fromkeys(_pythons(sighting, site)))
    if site is None:
        return process.executable if process.uses_ort else next(iter(pythons), None), variables
    if files.realpath(site) != files.realpath(working_folder(files)):
        here = os.path.join(working_folder(files), "onnxruntime")
        if files.stat(here) or files.stat(f"{here}.py"):  # a probe would look there first
            variables["PYTHONSAFEPATH"] = "1"
    for python in pythons:
        folders = read_layout(files, python, variables).search_path
        if files.realpath(site) in map(files.realpath, folders):
            return python, variables
    if files.is_dir(site):  # the program put it on sys.path by itself
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, (site, variables.get("PYTHONPATH"))))
    return next(iter(pythons), None), variables


def preloads_of(sighting: Sighting) -> tuple[str, ...]:
    """What must have brought in NVIDIA's libraries that the process has."""
    libraries = sighting.process.libraries or ()
    names = [base_name(path) for path in libraries]
    extension = next(filter(None, map(_EXTENSION.fullmatch, libraries)), None)
    beside = sighting.files.listdir(folder_of(extension[0])) if extension else []
    if extension is None or not any(map(_is_cuda_provider, beside)):
        return ()
    if any(name.startswith(("libtorch_cuda.", "torch_cuda.")) for name in names):
        return ("torch",)
    on_library_path = sighting.variables.get("LD_LIBRARY_PATH", "").split(":")
    reachable = set(map(sighting.files.realpath, filter(None, on_library_path)))
    of_pip = (x for x in libraries if x.startswith(extension[1]) and nvidia_library(base_name(x)))
    module = sighting.files.read_text(os.path.join(extension[1], "onnxruntime", "__init__.py"))
    is_preloaded = any(folder_of(path) not in reachable for path in of_pip)
    return ("ort",) if is_preloaded and "def preload_dlls" in module else ()


def _is_cuda_provider(name: str) -> bool:
    provider = providers.of_library(name)
    return provider is not None and provider.name == providers.CUDA


def _pythons(sighting: Sighting, site: str | None) -> Iterator[str]:
    """The kernel names only the real interpreter, which knows of no virtual environment."""
    files, variables = sighting.files, sighting.variables
    executable = sighting.process.executable or ""
    prefix = _SITE.fullmatch(site or "")
    named = [_interpreter_of(sighting, word) for word in sighting.started_as]
    for path in (*named, prefix and prefix[1], variables.get("VIRTUAL_ENV"), executable):
        try:
            python = find_interpreter(files, path) if path else None
        except InputError:
            continue
        is_same = python and files.realpath(python) == files.realpath(executable)
        # A server such as uWSGI holds a Python of its own, and on Windows a venv's only launches.
        if python and (is_same or (prefix and path == prefix[1])):
            yield python


def _interpreter_of(sighting: Sighting, word: str) -> str | None:
    files = sighting.files
    if word and "/" not in word:
        return on_path(files, [word], sighting.variables)
    path = os.path.normpath(os.path.join(working_folder(files), word))
    line = re.match(r"#! ?(\S+)(?: +(\w[\w.]*))?", files.read_text(path, 300))
    if line and line[1].endswith("/env") and line[2]:
        return on_path(files, [line[2]], sighting.variables)
    return line[1] if line else path


def _native(sighting: Sighting) -> str:
    """The program where it leads to the same ORT, or else what links a provider, or ORT itself."""
    files, executable = sighting.files, sighting.process.executable or ""
    libraries = sighting.process.libraries or ()
    runtime = next(filter(has_ort_name, libraries))
    if files.is_file(executable) and "python" not in base_name(executable):
        begun = start(files, executable, sighting.variables, copies_near(files, executable))
        if begun.user and begun.ort and files.realpath(begun.ort) == files.realpath(runtime):
            return executable
    if not sighting.process.crash:
        return runtime
    for path in libraries:
        is_orts = providers.of_library(base_name(path))
        if not is_orts and any(map(providers.of_library, files.binary(path).needed)):
            return path
    return runtime
