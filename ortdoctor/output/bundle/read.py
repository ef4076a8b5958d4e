"""Checks a bundle and takes its snapshot out. Nothing is unpacked to disk."""

from __future__ import annotations

import hashlib
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, NamedTuple

from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.output.bundle import manifest
from ortdoctor.output.bundle.manifest import Manifest, Member
from ortdoctor.support.errors import InputError

# What zipfile raises, on one kind of damage or another.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError),
    *(ValueError, OverflowError, RuntimeError),
)


class Entry(NamedTuple):
    """A file in a zip or in a folder."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


class _SmallReads:
    """zipfile reads the directory in one piece, whatever size the archive claims for it."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable
        self.is_limited = True

    def read(self, size: int = -1, /) -> bytes:
        if self.is_limited and size > manifest.CHUNK:
            raise InputError(f"{self._name} lists more files than a bundle holds")
        return self._stream.read(size)


def open_zip(stream: IO[bytes], name: str) -> zipfile.ZipFile:
    reader = _SmallReads(stream, name)
    try:
        archive = zipfile.ZipFile(reader)
    except DAMAGE as error:
        raise InputError(f"{name} is cut short or damaged: {error}") from None
    reader.is_limited = False
    return archive


def zip_entries(archive: zipfile.ZipFile) -> list[Entry]:
    """zipfile gives no more than the size that an entry declares."""
    entries = []
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")  # as Windows PowerShell writes them
        if not name.endswith("/"):
            entries.append(Entry(name, info.file_size, partial(_open_member, archive, info)))
    return entries


def _open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    # The other methods cannot be unpacked a piece at a time.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile(f"{info.filename} is packed by another method")
    return archive.open(info)


def read_bundle(entries: Sequence[Entry], name: str) -> bytes:
    """The snapshot's JSON, once every member is found to be as the manifest says."""
    try:
        return _verified_snapshot(entries, name)
    except DAMAGE as error:
        raise InputError(f"{name} is cut short or damaged: {error}") from None


def _verified_snapshot(entries: Sequence[Entry], name: str) -> bytes:
    names = [entry.name for entry in entries]
    if manifest.MANIFEST not in names:
        raise InputError(f"{name} is no bundle: it has no {manifest.MANIFEST}")
    _check_limits(entries, name)
    by_name = {entry.name: entry for entry in entries}
    listed = _manifest(by_name[manifest.MANIFEST], name).members
    expected = [manifest.MANIFEST, *(member.name for member in listed)]
    for odd in sorted({*names, *expected, manifest.SNAPSHOT}):
        if names.count(odd) != 1 or expected.count(odd) != 1:
            raise InputError(
                f"{name} was altered: {odd} was {'added' if odd in names else 'removed'}"
            )
    for member in listed:
        if _measured(by_name[member.name]) != member:
            raise InputError(f"{name} was altered: {member.name} does not match its checksum")
    return b"".join(_chunks(by_name[manifest.SNAPSHOT]))


def _check_limits(entries: Sequence[Entry], name: str) -> None:
    if len(entries) > manifest.MOST_MEMBERS:
        raise InputError(f"{name} lists more files than a bundle holds")
    if sum(entry.size for entry in entries) > manifest.LARGEST_BUNDLE:
        raise InputError(f"{name} is too large: over {manifest.LARGEST_BUNDLE >> 30} GB unpacked")
    limits = {
        manifest.MANIFEST: manifest.LARGEST_MANIFEST,
        manifest.SNAPSHOT: manifest.LARGEST_SNAPSHOT,
    }
    for entry in entries:
        limit = limits.get(entry.name, manifest.LARGEST_BUNDLE)
        if entry.size > limit:
            raise InputError(f"{name} is too large: {entry.name} is over {limit >> 20} MB")


def _manifest(entry: Entry, name: str) -> Manifest:
    stored = json.loads(b"".join(_chunks(entry)))
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > manifest.FORMAT_VERSION:
        raise InputError(
            f"{name} is in bundle format {version}, from a newer ortdoctor; upgrade this one"
        )
    try:
        return decode(Manifest, stored, "its manifest")
    except InputError as error:
        raise InputError(f"{name} is damaged, or no bundle: {error}") from None


def _measured(entry: Entry) -> Member:
    digest, size = hashlib.sha256(), 0
    for chunk in _chunks(entry):
        digest.update(chunk)
        size += len(chunk)
    return Member(entry.name, size, digest.hexdigest())


def _chunks(entry: Entry) -> Iterator[bytes]:
    with entry.open() as member:
        while chunk := member.read(manifest.CHUNK):
            yield chunk
