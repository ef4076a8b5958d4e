"""Passes a program's error output on, and a copy of it to the doctor.

It is a process of its own, so that what the program leaves running keeps a working stderr. It reads
stdin and writes stderr. The copy goes to stdout, until the doctor sends a mark through the pipe.
"""

from __future__ import annotations

import os
import select
import sys
from contextlib import suppress

SOURCE, COPY, DESTINATION = 0, 1, 2


def relay(mark: bytes) -> None:
    """Ends when the last writer or the reader has gone. The writers then meet a closed pipe."""
    os.write(COPY, b"\n")  # the program is not started before this
    held = b""
    while _reader_is_there() and (data := os.read(SOURCE, 1 << 16)):
        data, held = held + data, b""
        if mark:
            data, found, rest = data.partition(mark)
            if not found:
                data, held = _before_start_of(mark, data)
            _write(DESTINATION, data)
            _copy(data)
            if not found:
                continue
            os.close(COPY)
            data, mark = rest, b""
        _write(DESTINATION, data)
    _write(DESTINATION, held)


def _before_start_of(mark: bytes, data: bytes) -> tuple[bytes, bytes]:
    """A read may end within the mark. No text holds its first byte."""
    start = data.rfind(mark[:1], -len(mark))
    if start >= 0 and mark.startswith(data[start:]):
        return data[:start], data[start:]
    return data, b""


def _reader_is_there() -> bool:
    """Waits for something to read. Elsewhere, only a write shows that the reader has gone."""
    if sys.platform != "linux":
        return True
    poller = select.poll()
    poller.register(SOURCE, select.POLLIN)
    poller.register(DESTINATION, 0)
    return DESTINATION not in dict(poller.poll())


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _copy(data: bytes) -> None:
    with suppress(OSError):  # the doctor was killed
        _write(COPY, data)


if __name__ == "__main__":
    with suppress(OSError):
        relay(bytes.fromhex(sys.argv[1]))
