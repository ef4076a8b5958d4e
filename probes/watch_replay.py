"""Keeps what a probe needs to make a failure again: a model that has no lasting file, and a feed.

All of it goes to the watcher's private folder, which the doctor deletes. A crash leaves no time to
write, so a little is kept beforehand: small models, and the feeds of a program's first runs.
"""

from __future__ import annotations

import _thread
import os
import sys
import time
from contextlib import suppress
from typing import Any

from .watch_notes import FOLDER
from .watch_request import KEEPS_EVERY_FEED

_BYTES_BEFOREHAND, _BYTES_AFTER_ERROR = 64 << 20, 2 << 30
_MOST_MODELS, _MOST_FAILED_FEEDS, _MOST_SESSIONS = 8, 8, 20
_FEEDS_BEFOREHAND, _SECONDS_BEFOREHAND = 100, 0.05
_FEED_BYTES_BEFOREHAND, _FEED_BYTES = 8 << 20, 256 << 20
_LIST_TYPES = {"float": "float32", "double": "float64", "string": "str"}


class Keeper:
    def __init__(self) -> None:
        self.keeps_feeds = True  # until that has cost enough
        self._models: set[str] = set()
        self._model_bytes = self._failed_feeds = self._feeds = self._sessions = 0
        self._seconds = 0.0
        self._fed: set[str] = set()

    def new_session(self) -> None:
        """The first feeds of each of the first few are kept too."""
        self._sessions += 1
        if not self.keeps_feeds and self._sessions <= _MOST_SESSIONS:
            self._feeds, self._seconds = _FEEDS_BEFOREHAND - 5, 0.9 * _SECONDS_BEFOREHAND
            self.keeps_feeds = True

    def before_session(self, key: str, session: Any) -> None:
        data = getattr(session, "_model_bytes", None)
        if not (key and data) or len(self._models) >= _MOST_MODELS:
            return
        if self._model_bytes + len(data) <= (
            _BYTES_AFTER_ERROR if KEEPS_EVERY_FEED else _BYTES_BEFOREHAND
        ):
            self._model_bytes += len(data)
            self._keep_model(key, data)

    def after_error(self, key: str, session: Any) -> None:
        """A file in the temporary folder may be gone by the time that the program ends."""
        if not key or key in self._models or len(self._models) >= 2 * _MOST_MODELS:
            return
        data = getattr(session, "_model_bytes", None)
        path = getattr(session, "_model_path", None)
        if path and os.path.abspath(os.fsdecode(path)).startswith(os.path.dirname(FOLDER) + os.sep):
            try:
                if os.path.isfile(path) and os.path.getsize(path) <= _BYTES_BEFOREHAND:
                    with open(path, "rb") as file:
                        data = file.read()
            except OSError:
                return
        if data and len(data) <= _BYTES_AFTER_ERROR:
            self._keep_model(key, data)

    def before_run(self, key: str, session: Any, feed: Any) -> bool:
        """Whether it is to be told of the next run too."""
        if not self.keeps_feeds:  # What was kept is no longer the last that was fed.
            while self._fed:
                _remove(self._fed.pop())
            return False
        started, name = time.monotonic(), f"feed-{key}"
        self._fed.add(name)
        most = _FEED_BYTES if KEEPS_EVERY_FEED else _FEED_BYTES_BEFOREHAND
        if not _write_feed(name, session, feed, most):
            _remove(name)
        self._feeds += 1
        self._seconds += time.monotonic() - started
        is_spent = self._feeds > _FEEDS_BEFOREHAND or self._seconds > _SECONDS_BEFOREHAND
        self.keeps_feeds = KEEPS_EVERY_FEED or not is_spent
        return True

    def after_failed_run(self, error_key: str, session: Any, feed: Any) -> None:
        name = f"failed-{error_key}"
        if self._failed_feeds < _MOST_FAILED_FEEDS and not os.path.exists(_path(name)):
            self._failed_feeds += 1
            _write_feed(name, session, feed, _FEED_BYTES)

    def _keep_model(self, key: str, data: bytes) -> None:
        self._models.add(key)
        _write(f"model-{key}", [data])


def _write_feed(name: str, session: Any, feed: Any, most: int) -> bool:
    """A line with each array's name, type and shape, and then their bytes."""
    arrays = _arrays(session, feed)
    if arrays is None or sum(x.nbytes for x in arrays.values()) > most:
        return False
    head = [(key, array.dtype.str, array.shape, array.nbytes) for key, array in arrays.items()]
    return _write(name, [f"{head!a}\n".encode(), *(x.tobytes() for x in arrays.values())])


def _arrays(session: Any, feed: Any) -> dict[str, Any] | None:
    """None unless each value is a plain array or list, whose reading runs none of the program."""
    numpy = sys.modules.get("numpy")
    feed = getattr(feed, "__dict__", {}).get("data", feed)  # a UserDict, as tokenizers return
    if numpy is None or not isinstance(feed, dict):
        return None
    arrays = {}
    for key, value in dict.items(feed):
        if type(value) is list and _is_plain(value):
            value = _as_declared(numpy, session, key, value)
        elif type(value).__name__ == "OrtValue" and value.is_tensor():
            value = value.numpy() if value.device_name() == "cpu" else None
        if not isinstance(value, numpy.ndarray) or type(key) is not str:
            return None
        if value.dtype.kind == "O" and not all(type(item) is str for item in value.flat):
            return None
        arrays[key] = numpy.asarray(value, str if value.dtype.kind == "O" else None)
    return arrays


def _is_plain(value: Any) -> bool:
    while type(value) is list and value:
        value = value[0]
    return type(value) in (int, float, bool, str)


def _as_declared(numpy: Any, session: Any, name: str, value: list[Any]) -> Any:
    """ORT gives a list the type that the model declares."""
    inputs = getattr(session, "_inputs_meta", ())
    kind = next((each.type for each in inputs if each.name == name), "")[len("tensor(") : -1]
    try:
        return numpy.array(value, _LIST_TYPES.get(kind, kind))
    except (TypeError, ValueError, OverflowError):
        return None


def _write(name: str, pieces: list[bytes]) -> bool:
    """Whole or not at all, and never so much that the program's own files would find no room."""
    unfinished = _path(f"{os.getpid()}.{_thread.get_ident()}.part")
    try:
        if sys.platform != "win32":
            disk = os.statvfs(FOLDER)
            if disk.f_bavail * disk.f_frsize < 4 * sum(map(len, pieces)) + (16 << 20):
                return False
        with open(unfinished, "wb") as file:
            file.writelines(pieces)
        _remove(name)  # To rename over a file would make ext4 write it to the disk.
        os.replace(unfinished, _path(name))
    except OSError:
        _remove(os.path.basename(unfinished))
        return False
    return True


def _remove(name: str) -> None:
    with suppress(OSError):
        os.remove(_path(name))


def _path(name: str) -> str:
    return os.path.join(FOLDER, name)
