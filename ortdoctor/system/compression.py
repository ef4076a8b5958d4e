"""Reads a stream that may be compressed, as image layers and stored cores are."""

from __future__ import annotations

import importlib
import io
import lzma
import sys
import zlib
from typing import IO, Any, cast

from ortdoctor.support.errors import InputError

_PIECE = 1 << 16
_WITH_GZIP_HEADER = 16 + zlib.MAX_WBITS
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


def is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def decompressed(stream: io.BufferedReader) -> IO[bytes]:
    """To be read from start to end. It is `stream` itself if that is not compressed."""
    method = compression_of(stream.peek(6))
    if method is None:
        return stream
    if method in ("zstd", "lz4"):
        return io.BufferedReader(_frames(method, stream), 1 << 20)
    if method == "gzip":
        return io.BufferedReader(_GzipReader(stream), _PIECE)
    module = importlib.import_module("lzma" if method == "xz" else "bz2")
    return cast(IO[bytes], module.open(stream))


def _frames(method: str, stream: IO[bytes]) -> io.RawIOBase:
    from ortdoctor.system.system_codecs import Lz4Reader, ZstdReader

    if method == "lz4":
        return Lz4Reader(stream)
    if sys.platform == "linux":
        return ZstdReader(stream)
    return _PythonZstd(stream)


class _GzipReader(io.RawIOBase):
    """Python's gzip module takes 8 kB at a time, which is too slow for a large image."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._pending = stream, b""
        self._member = zlib.decompressobj(_WITH_GZIP_HEADER)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            source = self._pending or self._stream.read(_PIECE)
            if self._member.eof:
                if not source:
                    return 0
                self._pending = source = source.lstrip(b"\0")  # zeros may follow a member
                if not source:
                    continue
                self._member = zlib.decompressobj(_WITH_GZIP_HEADER)
            data = self._member.decompress(source, len(buffer))
            if not (data or source or self._member.eof):
                raise EOFError("it ends in the middle of its compressed data")
            member = self._member
            self._pending = member.unused_data if member.eof else member.unconsumed_tail
        buffer[: len(data)] = data
        return len(data)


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
