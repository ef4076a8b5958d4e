"""Checks a layer against its digest while it is unpacked."""

from __future__ import annotations

import hashlib
import io
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

from ortdoctor.collect.image.tars import PIECE


class HashingReader(io.RawIOBase):
    """Hashes what is read through it, on a second core."""

    def __init__(self, stream: IO[bytes], digest: str | None) -> None:
        self.size = 0
        self._stream = stream
        method, _, self._expected = (digest or "").partition(":")
        self._hash = hashlib.new(method) if method in ("sha256", "sha512") else None
        self._worker = ThreadPoolExecutor(1)
        self._last: Future[None] | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._hash is None:
            count: int = self._stream.readinto(buffer)  # type: ignore[attr-defined]
            self.size += count
            return count
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.size += len(data)
        if self._hash:
            if self._last:
                self._last.result()
            self._last = self._worker.submit(self._hash.update, data)
        return data

    def matches(self) -> bool:
        """Reads what is left first."""
        while self._take(PIECE):
            pass
        return self._hash is None or self._hash.hexdigest() == self._expected

    def close(self) -> None:
        self._worker.shutdown()
        super().close()
