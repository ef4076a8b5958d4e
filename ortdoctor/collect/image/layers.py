"""Lays an image's layers over each other in a folder, as the OCI image specification says."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import shutil
import stat
import sys
import tarfile
from typing import IO

from ortdoctor.collect.image.hashing import HashingReader
from ortdoctor.collect.image.layout import BadImage
from ortdoctor.collect.image.read_ahead import ReadAhead
from ortdoctor.collect.image.tars import PIECE, TAR_DAMAGE, inside, members
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.compression import decompressed
from ortdoctor.system.files import Files

MOST_BYTES = 100 << 30
MOST_ENTRIES = 2_000_000

_AHEAD = 1 << 16  # a larger read passes the buffer by, which saves a copy
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
# Of a larger file that holds no code, such as a model's weights, only the start is written.
_LARGEST_DATA = 16 << 20
_CODE = (b"\x7fELF", b"MZ")
_CODE_NAMES = (".so", ".dll", ".jar", ".war", ".nupkg", ".whl", ".zip", "/onnxruntime/")


class Tree:
    """The unpacked image, and which layer brought or removed each path."""

    def __init__(self, folder: str, deadline: Deadline) -> None:
        self.folder = folder
        self.removed: dict[str, int] = {}
        self._brought: dict[str, dict[str, int]] = {}  # by folder and name, to save memory
        self._folders: dict[str, str] = {}  # real paths, by how a layer spells them
        self._files = Files(folder)
        self._deadline = deadline
        self._number = self._bytes = self._entries = 0

    def layer_of(self, path: str) -> int | None:
        folder, name = posixpath.split(self._files.realpath(path))
        return self._brought.get(folder, {}).get(name)

    def add_layer(self, stored: IO[bytes], digest: str | None, diff_id: str | None) -> None:
        """`digest` is of the stored bytes. Failing that, `diff_id` is of the tar in them."""
        self._number += 1
        with HashingReader(stored, digest) as outer:
            problem = None
            try:
                stream = decompressed(io.BufferedReader(outer, PIECE))
                with (
                    io.BufferedReader(ReadAhead(stream)) as ahead,
                    HashingReader(ahead, None if digest else diff_id) as inner,
                ):
                    self._add_all(io.BufferedReader(inner, _AHEAD))
                    matches = inner.matches()
            except TAR_DAMAGE as error:
                if isinstance(error, OSError) and error.errno:
                    raise
                problem, matches = str(error), True
            if not (matches and outer.matches()):
                raise BadImage(f"is damaged: layer {self._number} does not match its digest")
        if problem:
            raise BadImage(f"is cut short or damaged, in layer {self._number}: {problem}")

    def add_export(self, stream: IO[bytes]) -> None:
        """With no digest to check, only the tar's end mark shows that it is whole."""
        self._number += 1
        try:
            with HashingReader(stream, None) as counted:
                end = self._add_all(io.BufferedReader(counted, PIECE))
                counted.matches()
        except TAR_DAMAGE as error:
            if isinstance(error, OSError) and error.errno:
                raise
            raise BadImage(f"is cut short or damaged: {error}") from None
        if counted.size < end + tarfile.BLOCKSIZE or counted.size > end + PIECE:
            raise BadImage("is cut short or damaged: it does not end as a tar does")

    def _add_all(self, stream: io.BufferedReader) -> int:
        """Returns where the last member ends."""
        end = 0
        if stream.peek(1):  # some builders write an empty layer as no bytes at all
            for tar, info in members(stream):
                self._count(info)
                self._add(tar, info)
                end = tar.offset
        stream.detach()
        return end

    def _count(self, info: tarfile.TarInfo) -> None:
        self._bytes += info.size
        self._entries += 1
        if self._bytes > MOST_BYTES:
            raise BadImage(f"is refused: it unpacks to more than {MOST_BYTES >> 30} GiB")
        if self._entries > MOST_ENTRIES:
            raise BadImage(f"is refused: it has more than {MOST_ENTRIES:,} files")
        if self._deadline.passed:
            raise TimeoutError(errno.ETIMEDOUT, "the deadline passed")

    def _add(self, tar: tarfile.TarFile, info: tarfile.TarInfo) -> None:
        parent, name = posixpath.split(_within_root(info.name))
        if not name:
            return
        folder = self._folder(parent)
        if name == _OPAQUE:
            for each in list(self._brought.get(folder, ())):
                self._white_out(folder, each)
            return
        if name.startswith(_WHITEOUT):
            self._white_out(folder, name.removeprefix(_WHITEOUT))
            return
        path = posixpath.join(folder, name)
        source = self._link_source(info) if info.islnk() else None
        if info.isdir() and not os.path.islink(self.folder + path):
            self._make_folder(folder, name)
        elif source != path:
            if name in self._brought.get(folder, ()) or sys.platform != "linux":
                self._remove(folder, name)  # elsewhere, a name in another case is in the way too
            self._create(tar, info, path, source)
        self._brought.setdefault(folder, {})[sys.intern(name)] = self._number
        self.removed.pop(path, None)

    def _create(
        self, tar: tarfile.TarFile, info: tarfile.TarInfo, path: str, source: str | None
    ) -> None:
        """A device or a pipe is left out."""
        host = self.folder + path
        if info.isdir():
            os.mkdir(host)
            self._brought[path] = {}
        elif info.issym():
            os.symlink(info.linkname, host)
        elif source and os.path.islink(self.folder + source):
            os.symlink(os.readlink(self.folder + source), host)
        elif source and os.path.isfile(self.folder + source):
            os.link(self.folder + source, host)
        elif info.isfile():
            _write(tar, info, host)

    def _link_source(self, info: tarfile.TarInfo) -> str:
        parent, name = posixpath.split(_within_root(info.linkname))
        folder = self._folder(parent)
        if name not in self._brought.get(folder, ()):
            raise BadImage(f"is damaged: {info.name!r} is a hard link to a file that it lacks")
        return posixpath.join(folder, name)

    def _folder(self, name: str) -> str:
        """The folder's real path, made if need be. No link leads out of the root."""
        if name in self._folders:
            return self._folders[name]
        real = "/"
        for part in filter(None, name.split("/")):
            path = f"{real.rstrip('/')}/{part}"
            # The disk is asked, since one that ignores case may have a link under another name.
            if not os.path.islink(self.folder + path):
                real = self._make_folder(real, part)
                continue
            if not self._files.host_path(path):
                raise BadImage(f"is damaged: the path {name!r} leads nowhere")
            real = "/"
            for step in filter(None, self._files.realpath(path).split("/")):
                real = self._make_folder(real, step)
        self._folders[name] = real
        return real

    def _make_folder(self, parent: str, name: str) -> str:
        path = f"{parent.rstrip('/')}/{name}"
        if path not in self._brought:
            if not os.path.isdir(self.folder + path):
                self._remove(parent, name)
                os.mkdir(self.folder + path)
            self._brought[path] = {}
            self._brought.setdefault(parent, {})[name] = self._number
        return path

    def _white_out(self, folder: str, name: str) -> None:
        """A whiteout hides what lower layers brought, and nothing of its own layer."""
        layer, path = self._brought.get(folder, {}).get(name), posixpath.join(folder, name)
        if layer is None:
            return
        if not os.path.islink(self.folder + path):
            for each in list(self._brought.get(path, ())):
                self._white_out(path, each)
        if layer < self._number and not self._brought.get(path):
            self._remove(folder, name)
            self.removed[path] = self._number

    def _remove(self, folder: str, name: str) -> None:
        path = posixpath.join(folder, name)
        self._brought.get(folder, {}).pop(name, None)
        try:
            mode = os.lstat(self.folder + path).st_mode
        except FileNotFoundError:
            return
        if not stat.S_ISREG(mode):
            self._folders.clear()
        if not stat.S_ISDIR(mode):
            os.unlink(self.folder + path)
            return
        for each in list(self._brought.get(path, ())):
            self._remove(path, each)
        self._brought.pop(path, None)
        shutil.rmtree(self.folder + path)


def _within_root(name: str) -> str:
    path = inside(name)
    if path is None or (os.name == "nt" and ("\\" in path or ":" in path)):
        why = "leaves its root" if path is None else "cannot exist on Windows; use WSL"
        raise BadImage(f"is refused: the path {name!r} {why}")
    return path


def _write(tar: tarfile.TarFile, info: tarfile.TarInfo, host: str) -> None:
    content = tar.extractfile(info)
    assert content is not None
    # Whoever runs the doctor must be able to read it, and no set-user-ID bit is kept.
    mode = info.mode & 0o111 | 0o600
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    with open(os.open(host, flags, mode), "wb") as file:
        start = content.read(min(info.size, PIECE))
        file.write(start)
        is_code = start.startswith(_CODE) or any(part in info.name for part in _CODE_NAMES)
        if info.size > _LARGEST_DATA and not is_code:
            file.truncate(info.size)
        elif info.size > PIECE:
            shutil.copyfileobj(content, file, PIECE)
