"""Writes a bundle."""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping

from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.output.bundle import manifest
from ortdoctor.output.bundle.manifest import Manifest, Member
from ortdoctor.support.errors import InputError
from ortdoctor.support.saving import whole_file
from ortdoctor.support.version import __version__


def write_bundle(
    path: str,
    texts: Mapping[str, str],
    files: Mapping[str, str],
    *,
    redacted: bool,
    overwrite: bool = False,
) -> Manifest:
    """Both map a member's name: to its text, and to the path of a file that goes in as it is."""
    if len(texts[manifest.SNAPSHOT]) > manifest.LARGEST_SNAPSHOT:
        raise InputError(f"the snapshot is over {manifest.LARGEST_SNAPSHOT >> 20} MB")
    if len(texts) + len(files) >= manifest.MOST_MEMBERS:
        raise InputError(f"a bundle holds at most {manifest.MOST_MEMBERS} files")
    with whole_file(path, overwrite=overwrite) as stream, zipfile.ZipFile(stream, "w") as archive:
        members = [
            _add(archive, name, [text.encode("utf-8", "backslashreplace")])
            for name, text in texts.items()
        ]
        members += [_add(archive, name, _chunks(source)) for name, source in files.items()]
        _check_total(sum(member.size for member in members) + manifest.LARGEST_MANIFEST)
        written = Manifest(manifest.FORMAT_VERSION, __version__, redacted, tuple(members))
        _add(archive, manifest.MANIFEST, [json.dumps(encode(written), indent=1).encode()])
    return written


def check_attachments(paths: Iterable[str]) -> None:
    """Refuses now what could not be written after all the work."""
    total = 0
    for path in paths:
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            raise InputError(f"{path} is not a file that can be read")
        total += os.path.getsize(path)
    _check_total(total)


def _check_total(size: int) -> None:
    if size > manifest.LARGEST_BUNDLE:
        raise InputError(
            f"a bundle holds at most {manifest.LARGEST_BUNDLE >> 30} GB; "
            "leave the model out, or make a smaller one with --shrink"
        )


def _add(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> Member:
    entry = zipfile.ZipInfo(name)  # dated 1980, so that it tells no time zone
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = 0o100644 << 16
    digest, size = hashlib.sha256(), 0
    with archive.open(entry, "w") as member:
        for chunk in chunks:
            size += member.write(chunk)
            _check_total(size)
            digest.update(chunk)
    return Member(name, size, digest.hexdigest())


def _chunks(path: str) -> Iterator[bytes]:
    try:
        with open(path, "rb") as stream:
            while chunk := stream.read(manifest.CHUNK):
                yield chunk
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
