"""Finds the archives that hold ORT, such as a jar among an application's files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress

from ortdoctor.collect.native.contents import has_ort_name
from ortdoctor.support.paths import base_name
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.files import Files

ARCHIVE_NAME = re.compile(r".*\.([jwea]ar|apk|nupkg|whl|zip|tgz|tar(\.(gz|xz|bz2))?)", re.I)
MOST_ARCHIVES = 2000


def archives_with_ort(files: Files, paths: Iterable[str]) -> list[str]:
    """Archives that are named for ORT come first. Each real file is listed once."""
    ordered = sorted(paths, key=lambda path: not _is_named_for_ort(path))[:MOST_ARCHIVES]
    found: dict[str, str] = {}
    for path in ordered:
        if holds_ort(files, path):
            found.setdefault(files.realpath(path), path)
    return list(found.values())


def holds_ort(files: Files, path: str) -> bool:
    import zipfile

    errors = OSError, ValueError, zipfile.BadZipFile, NotImplementedError
    with suppress(*errors), open_regular(files.host_path(path)) as stream:
        names = zipfile.ZipFile(stream).namelist()
        return any(has_ort_name(name) or _is_named_for_ort(name) for name in names)
    # A tar file cannot be listed quickly, and a zip file that is damaged has to be reported.
    return _is_named_for_ort(path) and files.is_file(path)


def _is_named_for_ort(path: str) -> bool:
    name = base_name(path)
    return "onnxruntime" in name.lower() and ARCHIVE_NAME.fullmatch(name) is not None
