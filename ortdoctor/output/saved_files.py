"""Finds the bundles and reports in what people pass on: a file, a folder, a zip, or a pipe."""

from __future__ import annotations

import io
import os
import posixpath
import sys
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, NamedTuple

from ortdoctor.collect.recognise import misplaced, recognise
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.output.bundle.manifest import LARGEST_BUNDLE, LARGEST_SNAPSHOT, MANIFEST, SNAPSHOT
from ortdoctor.output.bundle.read import DAMAGE, Entry, open_zip, read_bundle, zip_entries
from ortdoctor.output.saved_reports import NoReport, parse_snapshot
from ortdoctor.support.errors import InputError
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.compression import compression_of, is_tar

MOST_FILES = 100_000
_ZIP_START = b"PK"
_DEEPEST_ZIP = 3
_LARGEST_IN_MEMORY = 64 << 20
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")  # that file managers leave in a folder


class Saved(NamedTuple):
    name: str
    content: Snapshot | InputError


def find_saved(path: str) -> Iterator[Saved]:
    """At least one, and one at a time. "-" is standard input. A path that is not there raises."""
    found = _among(_folder_entries(path), path, depth=0) if os.path.isdir(path) else _of_path(path)
    is_empty = True
    for each in found:
        is_empty = False
        yield each
    if is_empty:
        raise _wrong_command(path) or InputError(f"{path} holds no bundle and no JSON report")


def _of_path(path: str) -> Iterator[Saved]:
    name = "standard input" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
            yield from _of_stream(stream, name, depth=0)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None
    except InputError as error:
        yield Saved(name, _wrong_command(path) or error)


def _wrong_command(path: str) -> InputError | None:
    kind = recognise(path)
    return None if kind in (None, "bundle", "report", "archive") else misplaced(path, kind)


def _of_stream(stream: IO[bytes], name: str, depth: int) -> Iterator[Saved]:
    data = stream.read(len(_ZIP_START))
    if data != _ZIP_START:
        data += stream.read(LARGEST_SNAPSHOT)
        if len(data) > LARGEST_SNAPSHOT:
            raise InputError(f"{name} is over {LARGEST_SNAPSHOT >> 20} MB, which no report is")
        if compression_of(data) or is_tar(data):
            raise InputError(f"{name} is packed, but not as a zip file; unpack it first")
        yield Saved(name, parse_snapshot(data, name))
        return
    # Seeking back in a member of a zip unpacks it again from its start.
    if not stream.seekable() or isinstance(stream, zipfile.ZipExtFile):
        stream = io.BytesIO(data + stream.read(_LARGEST_IN_MEMORY))
        if len(stream.getbuffer()) > _LARGEST_IN_MEMORY:
            most = _LARGEST_IN_MEMORY >> 20
            raise InputError(f"{name} is over {most} MB; save it as a file of its own first")
    is_empty = True
    with open_zip(stream, name) as archive:
        entries = zip_entries(archive)
        if sum(entry.size for entry in entries) > LARGEST_BUNDLE:
            raise InputError(f"{name} is too large: over {LARGEST_BUNDLE >> 30} GB unpacked")
        for each in _among(entries, name, depth + 1):
            is_empty = False
            yield each
    if is_empty:
        raise NoReport(f"{name} is a zip file but no bundle: `ortdoctor check` takes an archive")


def _among(entries: Sequence[Entry], name: str, depth: int) -> Iterator[Saved]:
    """The files of one bundle stay together, and each other file stands alone."""
    entries = [entry for entry in entries if not _is_litter(entry.name)]
    names = {entry.name for entry in entries}
    bundles: dict[str, list[Entry]] = {}
    for path in sorted(names):
        folder = posixpath.dirname(path)
        marks = (posixpath.join(folder, x) for x in (MANIFEST, SNAPSHOT, "trials.json"))
        if sum(mark in names for mark in marks) > 1:
            bundles.setdefault(folder, [])
    loose = []
    for entry in entries:
        top = posixpath.dirname(entry.name)
        while top and top not in bundles:
            top = top.rpartition("/")[0]
        if top in bundles:
            bundles[top].append(entry._replace(name=entry.name[len(top) :].lstrip("/")))
        else:
            loose.append(entry)
    for top, members in bundles.items():
        own = _joined(name, top)
        try:
            yield Saved(own, parse_snapshot(read_bundle(members, own), own))
        except InputError as error:
            yield Saved(own, error)
    for entry in loose:
        if entry.name.lower().endswith((".zip", ".json")) and depth < _DEEPEST_ZIP:
            yield from _of_entry(entry, _joined(name, entry.name), depth)


def _of_entry(entry: Entry, name: str, depth: int) -> Iterator[Saved]:
    try:
        with entry.open() as stream:
            yield from _of_stream(stream, name, depth)
    except NoReport:
        pass  # it only lies beside them
    except InputError as error:
        yield Saved(name, error)
    except DAMAGE as error:
        reason = getattr(error, "strerror", None)
        problem = f"cannot be read: {reason}" if reason else f"is cut short or damaged: {error}"
        yield Saved(name, InputError(f"{name} {problem}"))


def _folder_entries(top: str) -> list[Entry]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}")

    entries = []
    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (os.path.join(folder, name) for name in sorted(names)):
            size = os.path.getsize(path) if os.path.isfile(path) else 0
            relative = os.path.relpath(path, top).replace(os.sep, "/")
            entries.append(Entry(relative, size, partial(open_regular, path)))
        if len(entries) > MOST_FILES:
            raise InputError(f"{top} has over {MOST_FILES:,} files; name the bundles' own folder")
    return entries


def _is_litter(path: str) -> bool:
    name = posixpath.basename(path)
    return path.startswith("__MACOSX/") or name.startswith("._") or name in _LITTER


def _joined(name: str, inner: str) -> str:
    return os.path.join(name, *inner.split("/")) if inner else name
