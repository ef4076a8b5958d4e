"""An ORT in the interpreter's own virtual environment, where the interpreter does not look."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ortdoctor.collect.python.interpreters import venv_settings
from ortdoctor.collect.python.layout import Layout
from ortdoctor.facts.snapshot.python import UnusedOrt
from ortdoctor.system.files import Files

_MOST_LINKS = 8


def unused_ort(files: Files, layout: Layout) -> UnusedOrt | None:
    for python in _links_from(files, layout.executable):
        venv = os.path.dirname(os.path.dirname(python))
        has_settings = bool(venv_settings(files, venv))
        if not (has_settings or files.is_file(os.path.join(os.path.dirname(python), "activate"))):
            continue
        for folder in ort_folders(files, venv):
            if folder not in layout.search_path:
                is_entered = files.realpath(venv) == files.realpath(layout.prefix)
                return UnusedOrt(folder, venv, python, has_settings, is_entered)
    return None


def ort_folders(files: Files, prefix: str) -> Iterator[str]:
    """The site-packages folders that have ORT, whichever Python they are for."""
    for site in ("lib/python3*/*-packages", "Lib/site-packages"):
        for found in files.expand(os.path.join(prefix, *site.split("/"), "onnxruntime", "capi")):
            yield os.path.dirname(os.path.dirname(found))


def _links_from(files: Files, path: str) -> Iterator[str]:
    """The path itself, then each that its symbolic links lead to."""
    for _ in range(_MOST_LINKS):
        yield path
        target = files.link_target(path)
        if target is None:
            return
        path = os.path.normpath(os.path.join(files.realpath(os.path.dirname(path)), target))
