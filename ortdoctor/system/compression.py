"""Reads a stream that may be compressed, as image layers and stored cores are."""

from __future__ import annotations

import importlib
import io
import lzma
import sys
import zlib
from typing import IO, cast

from ortdoctor.support.errors import InputError

_MAGICS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\0": "xz",
    b"\x04\x22\x4d\x18": "lz4",
    b"BZh": "bzip2",
}
# What reading a cut or damaged stream raises. gzip and bzip2 use OSError.
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError)


def compression_of(start: bytes) -> str | None:
    return next((name for magic, name in _MAGICS.items() if start.startswith(magic)), None)


def decompressed(stream: io.BufferedReader) -> IO[bytes]:
    """To be read from start to end. It is `stream` itself if that is not compressed."""
    method = compression_of(stream.peek(6))
    if method is None:
        return stream
    if method in ("zstd", "lz4"):
        return io.BufferedReader(_frames(method, stream), 1 << 20)
    module = importlib.import_module({"gzip": "gzip", "xz": "lzma", "bzip2": "bz2"}[method])
    return cast(IO[bytes], module.open(stream))


def _frames(method: str, stream: IO[bytes]) -> io.RawIOBase:
    from ortdoctor.system.system_codecs import Lz4Reader, ZstdReader

    if method == "lz4":
        return Lz4Reader(stream)
    if sys.platform == "linux":
        return ZstdReader(stream)
    return _PythonZstd(stream)


class _PythonZstd(io.RawIOBase):
    """For systems that do not come with libzstd."""

    def __init__(self, stream: IO[bytes]) -> None:
        name = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        try:
            self._zstd = importlib.import_module(name)
        except ImportError:
            raise InputError(
                "reading zstd here takes Python 3.14, or the package backports.zstd"
            ) from None
        self._file = self._zstd.open(stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> int:
        try:
            return int(self._file.readinto(buffer))
        except self._zstd.ZstdError as error:
            raise OSError(str(error)) from None
