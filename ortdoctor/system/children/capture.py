"""What a child writes, kept within bounds however much that is."""

from __future__ import annotations

import json
import re
from typing import Any, get_args

from ortdoctor.facts.snapshot.process import Stage
from ortdoctor.system.windows.process.text import narrowed

HEAD_BYTES = 16_384
TAIL_BYTES = 49_152
EVENT_BYTES = 8 << 20
EVENT_COUNT = 20_000
_SHORT_LINE = 100  # the bootstrap's own events are shorter, and count even past the bounds
_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*\x07|[\x00-\x08\x0b-\x1f\x7f-\x9f]"


class Output:
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._left_out = 0

    def feed(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - HEAD_BYTES - TAIL_BYTES
        if excess > 0:
            del self._kept[HEAD_BYTES : HEAD_BYTES + excess]
            self._left_out += excess

    def text(self) -> str:
        if not self._left_out:
            return _plain(self._kept)
        head, tail = _plain(self._kept[:HEAD_BYTES]), _plain(self._kept[HEAD_BYTES:])
        return f"{head}\n[{self._left_out} bytes left out]\n{tail}"


def _plain(data: bytearray) -> str:
    # ORT on Windows logs in UTF-16, so NULs go first: they sit inside its colour codes too.
    text = narrowed(bytes(data)).decode("utf-8", "replace")
    return re.sub(_ESCAPES, "", text) if text else ""


class Events:
    """JSON lines. Anything else on the channel is passed over, as is a last line cut short."""

    def __init__(self) -> None:
        self.kept: list[dict[str, Any]] = []
        self.dropped = 0
        self.stage: Stage | None = None
        self.pid: int | None = None  # differs from the child's own if a launcher forked
        self.done = False
        self._line = bytearray()
        self._room = EVENT_BYTES

    def feed(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._take(bytes(self._line + end))
            self._line.clear()
        if len(self._line) <= EVENT_BYTES:
            self._line += rest

    def _take(self, line: bytes) -> None:
        fits = len(line) <= self._room and len(self.kept) < EVENT_COUNT
        if not fits and len(line) > _SHORT_LINE:
            self.dropped += 1
            return
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return
        if not isinstance(event, dict) or not isinstance(event.get("event"), str):
            return
        if event["event"] == "started" and isinstance(event.get("pid"), int):
            self.pid = event["pid"]
        elif event["event"] == "done":
            self.done = True
        else:
            if event["event"] == "stage" and event.get("name") in get_args(Stage):
                self.stage = event["name"]
            if fits:
                self._room -= len(line)
                self.kept.append(event)
            else:
                self.dropped += 1


class Capture:
    def __init__(self) -> None:
        self.stdout = Output()
        self.stderr = Output()
        self.events = Events()
