"""Recognises a target by its content."""

from __future__ import annotations

import os
import sys

from ortdoctor.collect.host import expand
from ortdoctor.collect.python.interpreters import find_interpreter, on_path
from ortdoctor.collect.python.target import PythonTarget
from ortdoctor.collect.target import Target
from ortdoctor.collect.variables import target_environment
from ortdoctor.facts.settings import Settings
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.files import DriveFiles, files_for


def open_target(settings: Settings) -> Target:
    files = open_files(settings.root)
    path, because = settings.target, None
    if path is None:
        path, because = _default(files, settings)
    elif os.name == "nt" and files.stat(path) is None and files.is_file(path + ".exe"):
        path += ".exe"
    elif files.stat(path) is None and os.path.basename(path) == path:
        path = on_path(files, [path], target_environment(settings)) or path
    if isinstance(files, DriveFiles):
        path = files.realpath(path)
    else:
        path = os.path.normpath(os.path.join("/", path)) if settings.root else os.path.abspath(path)

    interpreter = find_interpreter(files, path)
    if interpreter and not _has_only_the_c_library(files, path):
        return PythonTarget(files, interpreter, settings, because)
    _refuse_unreadable(files, path)
    return _open_native(files, path, settings)


def _open_native(files: Files, path: str, settings: Settings) -> Target:
    from ortdoctor.collect.native.subject import is_archive
    from ortdoctor.collect.native.target import NativeTarget

    archives: tuple[str, ...] = (path,)
    if not is_archive(files, path):
        target = NativeTarget(files, path, settings)
        if not target.archives:
            return target
        archives = target.archives
    from ortdoctor.collect.native.unpacked import ArchiveTarget

    return ArchiveTarget(files, archives[0], settings, others=archives[1:])


def _has_only_the_c_library(files: Files, prefix: str) -> bool:
    """As a conda environment with onnxruntime-cpp, and a Python for other ends."""

    def has(*patterns: str) -> bool:
        return any(expand(files, os.path.join(prefix, *each.split("/"))) for each in patterns)

    return has("lib/libonnxruntime.*", "Library/bin/onnxruntime*.dll") and not has(
        "lib/python*/*-packages/onnxruntime", "Lib/site-packages/onnxruntime"
    )


def open_files(root: str | None) -> Files:
    if root is not None and not os.path.isdir(root):
        raise InputError(f"--root {root} is not a folder")
    return files_for(root)


def _default(files: Files, settings: Settings) -> tuple[str, str]:
    environment = target_environment(settings)
    for variable, kind in (("VIRTUAL_ENV", "virtual"), ("CONDA_PREFIX", "conda")):
        folder = environment.get(variable)
        if folder and not files.is_dir(folder):
            raise InputError(f"{variable} names {folder}, which does not exist; give a target")
        # A conda environment need not hold a Python.
        if folder and find_interpreter(files, folder):
            return folder, f"the active {kind} environment"
    ours = (sys.executable, "ortdoctor's own Python")
    if not settings.root and any(
        files.is_dir(os.path.join(p, "onnxruntime")) for p in sys.path if p
    ):
        return ours
    found = on_path(files, ["python", "python3"], environment)
    if found:
        return found, "the python on PATH"
    if settings.root:
        return "/", "the whole image"
    return ours


def _refuse_unreadable(files: Files, path: str) -> None:
    try:
        host_path = files.host_path(path)
        os.stat(host_path)
        if os.path.isdir(host_path):
            os.scandir(host_path).close()
        elif not os.access(host_path, os.R_OK):
            raise InputError(f"{path} cannot be read: Permission denied")
    except (FileNotFoundError, NotADirectoryError):
        where = f" in {files.root}" if files.root else ""
        link = f" (it links to {files.realpath(path)})" if os.path.islink(host_path) else ""
        raise InputError(f"{path} does not exist{where}{link}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
