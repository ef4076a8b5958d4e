"""Reads a tar once from start to end, and tells the two forms in which one holds an image."""

from __future__ import annotations

import posixpath
import re
import tarfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Literal, cast

from ortdoctor.system.compression import DAMAGE, decompressed

PIECE = 1 << 20
TAR_DAMAGE = (*DAMAGE, tarfile.TarError, ValueError)

_LARGEST_READ = 16 << 20  # tarfile reads an extended header whole, whatever size it claims
_MOST_LOOKED_AT = 50_000
_MOST_DECOMPRESSED = 128 << 20
_OF_A_LAYOUT = re.compile(
    r"([^/]+/)?(oci-layout|blobs/sha(256|512)/[0-9a-f]{64,})"
    r"|[0-9a-f]{64}(/layer\.tar|\.tar(\.gz)?|\.json)"
)
_OF_A_ROOT = re.compile(r"\.dockerenv|(etc|usr/lib)/os-release|etc/passwd")


class _Forward:
    """Gives tarfile the `seek` that it wants, on a stream that can only be read on."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._position = stream, 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_READ:
            raise tarfile.ReadError("a header is too large")
        data = self._stream.read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("its members overlap")
        while self._position < position:
            if not self.read(min(PIECE, position - self._position)):
                raise EOFError("it ends in the middle of a file")


def members(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """A member's content can be read until the next one is asked for."""
    forward = _Forward(stream)
    with tarfile.TarFile(fileobj=cast(IO[bytes], forward)) as tar:
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # they would fill the memory
            yield tar, info
            # umoci ends a layer at its last file's last byte, with no padding and no end mark.
            padding = -info.size % tarfile.BLOCKSIZE if info.type == tarfile.REGTYPE else 0
            forward.seek(max(forward.tell(), tar.offset - padding))
            forward.read(tar.offset - forward.tell())
            if forward.tell() < tar.offset:
                return


def inside(name: str) -> str | None:
    """A member's name from the top, with "" for the top itself. None if it leads out."""
    name = posixpath.normpath(name.lstrip("/"))
    if name == ".." or name.startswith("../"):
        return None
    return "" if name == "." else name


def tar_form(path: str) -> Literal["layout", "root"] | None:
    """ "layout" is what `docker save` writes, and "root" what `docker export` does."""
    try:
        with open(path, "rb") as file, decompressed(file) as stream:
            is_plain = stream is file
            infos = tarfile.TarFile(fileobj=file) if is_plain else (x for _, x in members(stream))
            for info in islice(infos, _MOST_LOOKED_AT):
                name = inside(info.name) or ""
                if _OF_A_LAYOUT.fullmatch(name):
                    return "layout"
                if _OF_A_ROOT.fullmatch(name):
                    return "root"
                if not is_plain and info.offset_data + info.size > _MOST_DECOMPRESSED:
                    break
    except TAR_DAMAGE:
        pass  # whoever unpacks it says what is wrong
    return None
