"""zstd and lz4 through the system's own libraries.

Python has no lz4, and zstd only from 3.14. The doctor may require no compiled package, and
systemd and the package managers of Linux already need these two.
"""

from __future__ import annotations

import ctypes
import io
from ctypes import byref, c_size_t, c_void_p
from typing import IO, Any

from ortdoctor.support.errors import InputError

_PIECE = 1 << 18
_LZ4F_VERSION = 100


class _Buffer(ctypes.Structure):
    """ZSTD_inBuffer and ZSTD_outBuffer."""

    _fields_ = (("data", c_void_p), ("size", c_size_t), ("position", c_size_t))


class _Reader(io.RawIOBase):
    def __init__(self, stream: IO[bytes], method: str, prefix: str) -> None:
        self._context = c_void_p()
        try:
            self._library = ctypes.CDLL(f"lib{method}.so.1")
        except OSError:
            raise InputError(
                f"reading {method} takes lib{method}.so.1, which this system lacks: "
                f"install it, or unpack the file with `{method} -d`"
            ) from None
        self._stream, self._prefix = stream, prefix
        self._input = ctypes.create_string_buffer(_PIECE)
        self._pending = _Buffer(ctypes.addressof(self._input), 0, 0)
        self._in_frame = False

    def _call(self, name: str, *arguments: object, returns: Any = c_size_t) -> Any:
        function = getattr(self._library, f"{self._prefix}_{name}")
        function.restype = returns
        return function(*arguments)

    def _step(self, output: _Buffer) -> int:
        """Advances both buffers. Returns 0 at the end of a frame, or else a hint or an error."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = (ctypes.c_char * len(buffer)).from_buffer(buffer)
        output, pending = _Buffer(ctypes.addressof(room), len(room), 0), self._pending
        while output.size and not output.position:
            if pending.position == pending.size:
                data = self._stream.read(_PIECE)
                ctypes.memmove(self._input, data, len(data))
                pending.size, pending.position = len(data), 0
            if not (pending.size or self._in_frame):
                break
            result = c_size_t(self._step(output))
            if self._call("isError", result, returns=ctypes.c_uint):
                raise OSError(self._call("getErrorName", result, returns=ctypes.c_char_p).decode())
            self._in_frame = result.value != 0
            if self._in_frame and not (pending.size or output.position):
                raise EOFError("it ends in the middle of its compressed data")
        return int(output.position)


class ZstdReader(_Reader):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, "zstd", "ZSTD")
        self._context = c_void_p(self._call("createDStream", returns=c_void_p))

    def _step(self, output: _Buffer) -> int:
        buffers = byref(output), byref(self._pending)
        return int(self._call("decompressStream", self._context, *buffers))

    def close(self) -> None:
        if self._context:
            self._call("freeDStream", self._context)
            self._context = c_void_p()
        super().close()


class Lz4Reader(_Reader):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, "lz4", "LZ4F")
        self._call("createDecompressionContext", byref(self._context), _LZ4F_VERSION)

    def _step(self, output: _Buffer) -> int:
        pending = self._pending
        written, taken = c_size_t(output.size), c_size_t(pending.size - pending.position)
        into = c_void_p(output.data), byref(written)
        source = c_void_p(pending.data + pending.position), byref(taken)
        result = self._call("decompress", self._context, *into, *source, None)
        output.position = written.value
        pending.position += taken.value
        return int(result)

    def close(self) -> None:
        if self._context:
            self._call("freeDecompressionContext", self._context)
            self._context = c_void_p()
        super().close()
