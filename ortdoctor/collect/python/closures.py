"""Predicts what an interpreter loads as it imports ORT."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ortdoctor.collect import host, variables
from ortdoctor.collect.predict_links import link_providers
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.catalog.windows_dlls import store_python_family
from ortdoctor.facts.snapshot.change import Change, changed_preload
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.system.files import Files
from ortdoctor.system.loader.base import Process
from ortdoctor.system.loader.start import start_process

# The wheels whose libraries onnxruntime.preload_dlls() opens, each before those that need it.
_PRELOADED = ("cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudart", "cudnn")


def link_python(
    files: Files,
    snapshot: Snapshot,
    base_prefix: str,
    environment: Mapping[str, str],
    change: Change,
) -> tuple[Closure, ...] | None:
    assert snapshot.python is not None
    if snapshot.runtime is None:
        return ()
    system, executable = snapshot.target.platform.system, snapshot.python.executable
    if system == "windows" and os.path.dirname(executable) != base_prefix:
        # A venv's python.exe only launches the installation's, as does the Store's alias.
        base = os.path.join(base_prefix, "python.exe")
        if files.is_file(base):
            executable = files.realpath(base) if store_python_family(base) else base
    environment = variables.changed(environment, change, system)
    process = start_process(files, executable, environment, host.working_folder(files))
    if process is None:
        return None
    # Imports are opened by libpython where there is one, so its RPATH counts as well.
    linked = (link.chosen.path for link in process.program.links if link.chosen)
    caller = next((path for path in linked if "libpython" in path), executable)
    closures = [process.program]
    closures += (_import(process, library, caller) for library in change.preload_libraries)
    closures.append(replace(_import(process, snapshot.runtime.binary, caller), role="runtime"))
    if "ort" in changed_preload(snapshot.request, change):
        closures += (_import(process, path, caller) for path in _preloaded(files, snapshot))
    return (*closures, *link_providers(files, process, snapshot))


def _preloaded(files: Files, snapshot: Snapshot) -> Iterator[str]:
    """The files that preload_dlls() would find: it looks only beside the package."""
    assert snapshot.runtime is not None
    site = snapshot.runtime.binary
    for _ in range(3):
        site = os.path.dirname(site)
    major = releases.release(snapshot.runtime.cuda_version)[:1]
    source = files.read_text(os.path.join(site, "onnxruntime", "__init__.py"))
    parts = dict.fromkeys(re.findall(r"cudnn_\w+\.dll", source))
    folders = ["nvidia/*/bin", "nvidia/*/bin/*"]
    torch = snapshot.python.package("torch") if snapshot.python else None
    if major and torch and f"+cu{major[0]}" in torch.version:
        folders = ["torch/lib"]
    for stem in _PRELOADED:
        patterns = [f"nvidia/*/lib/lib{stem}.so.*", *(f"{f}/{stem}64_*" for f in folders)]
        if stem == "cudnn":  # on Windows it opens the parts that it knows, too
            patterns += (f"{folder}/{part}" for folder in folders for part in parts)
        for pattern in patterns:
            for path in files.expand(os.path.join(site, *pattern.split("/"))):
                library = nvidia_library(os.path.basename(path))
                if library and (library.family != "cuda" or library.major in (None, *major)):
                    yield path


def _import(process: Process, path: str, caller: str) -> Closure:
    """As CPython opens an extension or a ctypes library, which on Windows is not as ORT does."""
    open_extension = getattr(process, "open_extension", None)
    closure: Closure = open_extension(path) if open_extension else process.open(path, caller)
    return closure
