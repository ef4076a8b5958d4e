"""Tells the doctor what happens, one JSON line at a time, on a channel that ORT never prints to."""

from __future__ import annotations

import _thread
import json
import os
from typing import Any

_channel: int | None = None
_writing = _thread.RLock()
current_stage: str | None = None


def connect(descriptor: int) -> None:
    global _channel
    _channel = descriptor


def emit(event: str, **fields: Any) -> None:
    """Unbuffered, so that the event survives a crash on the next line."""
    if _channel is None:
        raise RuntimeError("events can only be sent from a probe that the doctor started")
    line = (json.dumps({"event": event, **fields}, default=str) + "\n").encode("ascii")
    with _writing:
        while line:
            line = line[os.write(_channel, line) :]


def stage(name: str) -> None:
    global current_stage
    current_stage = name
    emit("stage", name=name)
