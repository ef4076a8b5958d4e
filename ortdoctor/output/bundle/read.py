"""Checks a bundle and takes its snapshot out. Nothing is unpacked to disk."""

from __future__ import annotations

import hashlib
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.output.bundle import manifest
from ortdoctor.output.bundle.manifest import Manifest, Member
from ortdoctor.support.errors import InputError

# What zipfile raises, on one kind of damage or another.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError),
    *(ValueError, OverflowError, RuntimeError),
)


class _SmallReads:
    """zipfile reads the directory in one piece, whatever size the archive claims for it."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int = -1, /) -> bytes:
        if size > manifest.CHUNK:
            raise InputError(f"{self._name} lists more files than a bundle holds")
        return self._stream.read(size)


def read_bundle(stream: BinaryIO, name: str) -> bytes:
    """The snapshot's JSON, once every member is found to be as the manifest says."""
    try:
        with zipfile.ZipFile(_SmallReads(stream, name)) as archive:
            return _verified_snapshot(archive, name)
    except _DAMAGE as error:
        raise InputError(f"{name} is cut short or damaged: {error}") from None


def _verified_snapshot(archive: zipfile.ZipFile, name: str) -> bytes:
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    names = [entry.filename for entry in entries]
    if manifest.MANIFEST not in names:
        raise InputError(f"{name} is a zip file but no bundle: it has no {manifest.MANIFEST}")
    _check_limits(entries, name)
    listed = _manifest(archive, name).members
    expected = [manifest.MANIFEST, *(member.name for member in listed)]
    for odd in sorted({*names, *expected, manifest.SNAPSHOT}):
        if names.count(odd) != 1 or expected.count(odd) != 1:
            raise InputError(
                f"{name} was altered: {odd} was {'added' if odd in names else 'removed'}"
            )
    for member in listed:
        if _measured(archive, member.name) != member:
            raise InputError(f"{name} was altered: {member.name} does not match its checksum")
    return b"".join(_chunks(archive, manifest.SNAPSHOT))


def _check_limits(entries: list[zipfile.ZipInfo], name: str) -> None:
    """zipfile gives no more than the size that an entry declares."""
    if len(entries) > manifest.MOST_MEMBERS:
        raise InputError(f"{name} lists more files than a bundle holds")
    if sum(entry.file_size for entry in entries) > manifest.LARGEST_BUNDLE:
        raise InputError(f"{name} is too large: over {manifest.LARGEST_BUNDLE >> 30} GB unpacked")
    limits = {
        manifest.MANIFEST: manifest.LARGEST_MANIFEST,
        manifest.SNAPSHOT: manifest.LARGEST_SNAPSHOT,
    }
    for entry in entries:
        limit = limits.get(entry.filename, manifest.LARGEST_BUNDLE)
        if entry.file_size > limit:
            raise InputError(f"{name} is too large: {entry.filename} is over {limit >> 20} MB")
        # The other methods cannot be unpacked a piece at a time.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} was altered: {entry.filename} is packed by another method")


def _manifest(archive: zipfile.ZipFile, name: str) -> Manifest:
    stored = json.loads(b"".join(_chunks(archive, manifest.MANIFEST)))
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > manifest.FORMAT_VERSION:
        raise InputError(
            f"{name} is in bundle format {version}, from a newer ortdoctor; upgrade this one"
        )
    try:
        return decode(Manifest, stored, "its manifest")
    except InputError as error:
        raise InputError(f"{name} is damaged, or no bundle: {error}") from None


def _measured(archive: zipfile.ZipFile, name: str) -> Member:
    digest, size = hashlib.sha256(), 0
    for chunk in _chunks(archive, name):
        digest.update(chunk)
        size += len(chunk)
    return Member(name, size, digest.hexdigest())


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as member:
        while chunk := member.read(manifest.CHUNK):
            yield chunk
