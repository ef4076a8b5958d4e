"""Unpacks a zip or tar archive, within limits and never beyond its folder."""

from __future__ import annotations

import lzma
import os
import posixpath
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from ortdoctor.support.errors import InputError

# ORT's largest packages, the ROCm wheel and the Windows GPU release, unpack to under 3 GB.
MOST_BYTES = 4 << 30
MOST_MEMBERS = 100_000
_LONGEST_PADDING = 1 << 20
_LONGEST_LINK = 4096
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, ValueError)


class _Member(NamedTuple):
    name: str
    size: int = 0
    content: Callable[[], IO[bytes] | None] | None = None  # of a regular file
    link: str | None = None  # relative to the member's folder


class _Refusal(Exception):
    pass


def unpack(archive: str, folder: str) -> None:
    """Every name and size is checked before anything is written."""
    try:
        with open(archive, "rb") as stream:
            is_zip = stream.read(2) == b"PK"
            stream.seek(0)
            if is_zip:
                with zipfile.ZipFile(stream) as opened:
                    _write(list(_checked(_zip_members(opened))), folder)
            else:
                with tarfile.open(fileobj=stream) as tar:
                    _write(list(_checked(_tar_members(tar))), folder)
    except _Refusal as refusal:
        raise InputError(f"{archive} is refused: {refusal}") from None
    except (RuntimeError, NotImplementedError) as error:  # a password, or a rare compression
        raise InputError(f"{archive} cannot be unpacked: {error}") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{archive} cannot be unpacked: {error.strerror}") from None
        why = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{archive} is cut short, damaged, or not an archive: {why}") from None


def _zip_members(archive: zipfile.ZipFile) -> Iterator[_Member]:
    for info in archive.infolist():
        if stat.S_ISLNK(info.external_attr >> 16):
            with archive.open(info) as content:
                yield _Member(info.filename, link=os.fsdecode(content.read(_LONGEST_LINK)))
        elif info.filename.endswith(("/", "\\")):
            yield _Member(info.filename)
        else:
            yield _Member(info.filename, info.file_size, partial(archive.open, info))


def _tar_members(archive: tarfile.TarFile) -> Iterator[_Member]:
    for info in archive:
        if info.isfile():
            yield _Member(info.name, info.size, partial(archive.extractfile, info))
        elif info.issym():
            yield _Member(info.name, link=info.linkname)
        elif info.islnk():  # its target is named from the top
            up = "../" * posixpath.normpath(info.name).count("/")
            yield _Member(info.name, link=posixpath.join(up, info.linkname))
        else:
            yield _Member(info.name, info.size)
    # tarfile takes a cut between two members, or a damaged header, for the end.
    assert archive.fileobj is not None
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError("it has no end")
    archive.fileobj.read(_LONGEST_PADDING)  # the checksum of a compressed one lies behind it


def _checked(members: Iterator[_Member]) -> Iterator[_Member]:
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        if total > MOST_BYTES:
            raise _Refusal(f"it unpacks to more than {MOST_BYTES >> 30} GiB")
        if count > MOST_MEMBERS:
            raise _Refusal(f"it has more than {MOST_MEMBERS:,} members")
        name = member.name.replace("\\", "/")
        if _leaves(name):
            raise _Refusal(f"the path {member.name!r} leaves its folder")
        if member.link and _leaves(posixpath.join(posixpath.dirname(name), member.link)):
            raise _Refusal(f"the link {member.name!r} leaves its folder, for {member.link!r}")
        yield member._replace(name=posixpath.normpath(name))


def _leaves(name: str) -> bool:
    parts = posixpath.normpath(name.replace("\\", "/")).split("/")
    return parts[0] in ("", "..") or any(re.match("[A-Za-z]:", part) for part in parts)


def _write(members: list[_Member], folder: str) -> None:
    """Links come last, so that nothing is written through one."""
    for member in members:
        path = os.path.join(folder, *member.name.split("/"))
        content = member.content() if member.content else None
        if content or member.link:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        if content:
            with content, open(path, "wb") as file:
                shutil.copyfileobj(content, file, 1 << 20)
    links = {os.path.join(folder, *m.name.split("/")): m for m in members if m.link}
    for path, member in links.items():
        _link(path, member.link or "")
    top = os.path.realpath(folder) + os.sep
    for path, member in links.items():  # one link can lead out by way of another
        if not (os.path.realpath(path) + os.sep).startswith(top):
            raise _Refusal(f"the link {member.name!r} leaves its folder")


def _link(path: str, target: str) -> None:
    try:
        os.symlink(target, path)
    except OSError:
        if os.name != "nt":
            raise
        source = os.path.join(os.path.dirname(path), target)  # Windows' users may not make links
        if os.path.isfile(source):
            shutil.copyfile(source, path)
