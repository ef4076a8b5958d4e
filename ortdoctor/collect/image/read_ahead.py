"""Lets one core decompress a layer while another writes its files."""

from __future__ import annotations

import io
from typing import IO, Any

from ortdoctor.support.pool import Pool

_PIECE = 4 << 20


class ReadAhead(io.RawIOBase):
    """Reads the next piece of a stream while the one before it is being used."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._worker = Pool(1)
        self._next = self._worker.submit(stream.read, _PIECE)
        self._piece = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._piece.readinto(buffer):
            return count
        data = self._next.result()
        if data:
            self._next = self._worker.submit(self._stream.read, _PIECE)
        self._piece = io.BytesIO(data)
        return self._piece.readinto(buffer)

    def close(self) -> None:
        self._worker.shutdown()
        super().close()
