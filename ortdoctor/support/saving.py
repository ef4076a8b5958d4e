"""Writes a file whole or not at all: by a rename, or in one go where it cannot be replaced."""

from __future__ import annotations

import contextlib
import errno
import io
import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO, cast

from ortdoctor.support.errors import InputError

_MOST_IN_MEMORY = 32 << 20


def check_writable(path: str, spare: Sequence[str] = ()) -> None:
    """`spare` are files that the same command reads or writes."""
    real = os.path.realpath(path)
    folder = os.path.dirname(real)
    if not path or os.path.isdir(path):
        raise InputError(f"cannot write {path!r}: a file name is needed, not a folder")
    if _is_stream(path):
        return
    if real in map(os.path.realpath, spare):
        raise InputError(f"cannot write {path}: this command already uses that file")
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: the folder {folder} does not exist")
    if os.path.exists(real):
        if not os.access(real, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
    elif not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {folder} is not writable")


def check_absent(path: str) -> None:
    if os.path.exists(path) and not _is_stream(path):
        raise InputError(f"{path} exists already; --force replaces it")


def write_whole(path: str, data: bytes) -> None:
    with whole_file(path) as stream:
        stream.write(data)


@contextlib.contextmanager
def whole_file(path: str, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """The file appears under its name only if the block ends without an exception."""
    real = os.path.realpath(path)
    partial = f"{real}.{os.getpid()}.part"
    try:
        if _is_stream(path):
            with _appended_whole(path) as stream:
                yield stream
            return
        replaces = overwrite and os.path.exists(real)
        if replaces and not os.access(os.path.dirname(real), os.W_OK):
            yield (buffer := io.BytesIO())
            with open(real, "wb") as stream:
                stream.write(buffer.getbuffer())
            return
        with open(partial, "wb") as stream:
            if replaces:  # so that a private file stays private
                with contextlib.suppress(OSError):
                    os.chmod(partial, os.stat(real).st_mode & 0o777)
            yield stream
        if overwrite or not _link(partial, real):
            _rename(partial, real)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


@contextlib.contextmanager
def _appended_whole(path: str) -> Iterator[BinaryIO]:
    """A zip file's writer seeks, which a stream that appends would ignore."""
    import shutil
    import tempfile

    with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as buffer:
        yield cast(BinaryIO, buffer)
        buffer.seek(0)
        with open(path, "ab") as stream:
            shutil.copyfileobj(buffer, stream)


def _rename(partial: str, path: str) -> None:
    try:
        os.replace(partial, path)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        import shutil

        shutil.copyfile(partial, path)  # a mounted file, such as a pod's /dev/termination-log


def _link(partial: str, path: str) -> bool:
    """Unlike a rename, it spares a file that appeared meanwhile. False where links do not work."""
    try:
        os.link(partial, path)
    except OSError:
        check_absent(path)
        return False
    return True


def _is_stream(path: str) -> bool:
    """A device or a pipe is written to, never replaced."""
    if path.startswith(("/dev/std", "/dev/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)
