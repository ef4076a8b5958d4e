"""The keys of `[tool.ortdoctor]`, and how they combine with flags."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ortdoctor.options.flags import FLAGS, Kind, as_pairs, as_paths
from ortdoctor.output.formats import FILE_FORMATS, FORMATS
from ortdoctor.support.errors import InputError
from ortdoctor.support.toml import parse_toml, table_at


def _switch(value: object) -> bool:
    if isinstance(value, bool):
        return value
    raise ValueError("true or false, without quotes")


def _number(value: object) -> float:
    if isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) < 1e300:
        return float(value)
    raise ValueError("a number, without quotes")


def _text(value: object) -> str:
    if isinstance(value, str) and value and not re.search(r"[\x00-\x1f]", value):
        return value
    raise ValueError("one line of text in quotes; a Windows path goes in single ones")


def _format(value: object) -> str:
    if isinstance(value, str) and value in FORMATS:
        return value
    raise ValueError(f"one of {', '.join(FORMATS)}")


def _texts(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if all(isinstance(each, str) for each in values):
        return list(map(_text, values))
    raise ValueError("a text or a list of texts")


def _pairs(value: object) -> list[str]:
    """TOML reads the bare key `session.disable_prepacking` as two tables, so those are joined."""
    if not isinstance(value, dict):
        return _texts(value)
    pairs = []
    for key, each in value.items():
        if isinstance(each, dict):
            pairs += [f"{key}.{pair}" for pair in _pairs(each)]
        elif isinstance(each, (str, int, float)):
            pairs.append(f"{key}={str(each).lower() if isinstance(each, bool) else each}")
        else:
            raise ValueError("a table of texts and numbers")
    return pairs


def _provider_pairs(value: object) -> list[str]:
    """A table inside it is one provider's."""
    if not isinstance(value, dict):
        return _texts(value)
    return [
        f"{key}:{pair}" if isinstance(each, dict) else pair
        for key, each in value.items()
        for pair in _pairs(each if isinstance(each, dict) else {key: each})
    ]


_READERS: dict[Kind, Callable[[object], Any]] = {
    "switch": _switch,
    "number": _number,
    "text": _text,
    "path": _text,
    "paths": _texts,
    "names": _texts,
    "pairs": _pairs,
    "provider pairs": _provider_pairs,
}
_KINDS = {name: flag.kind for name, flag in FLAGS.items() if flag.in_project}
KEYS: dict[str, Callable[[object], Any]] = {
    "target": _text,
    **{name.replace("_", "-"): _READERS[kind] for name, kind in _KINDS.items()},
    "format": _format,
    "also": _pairs,
}
FLAGS_ONLY = (
    *(name.replace("_", "-") for name in FLAGS if name not in _KINDS),
    *("output", "verbose", "quiet", "no-github"),
)
_OF_THE_MODEL = ("model", "inputs", "dim", "rtol", "atol", "time")


def read_table(text: str, path: str) -> dict[str, Any] | None:
    """The table's values by argument name, with absolute paths. None if there is no such table."""
    table = table_at(parse_toml(text, path), "tool").get("ortdoctor")
    if table is None:
        return None
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.ortdoctor must be a table")
    values: dict[str, Any] = {}
    for spelt, value in table.items():
        key, name = spelt.replace("_", "-"), spelt.replace("-", "_")
        where = f"{path}: {spelt!r} in [tool.ortdoctor]"
        if key not in KEYS:
            raise InputError(f"{where} is not a setting. {_hint(key)}")
        if name in values:
            raise InputError(f"{where} is set twice")
        try:
            values[name] = _anchored(name, KEYS[key](value), os.path.dirname(path))
        except ValueError as error:
            raise InputError(f"{where} must be {error}") from None
    return values


def _hint(key: str) -> str:
    import difflib

    if key in FLAGS_ONLY:
        return f"Give it as a flag: --{key}"
    close = difflib.get_close_matches(key.lower(), KEYS, 1)
    return f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(KEYS)}"


def _anchored(name: str, value: Any, folder: str) -> Any:
    """A path is relative to the file, wherever the command is run."""
    if _KINDS.get(name) == "paths":
        return [_path(each, folder) for each in value]
    if name == "also":
        return [_destination(each, folder) for each in value]
    if name == "target" and re.fullmatch(r"python[\d.]*", value):
        return value  # a command on PATH
    if name == "target" or _KINDS.get(name) == "path":
        return _path(value, folder)
    return value


def _path(path: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))


def _destination(pair: str, folder: str) -> str:
    """A checkout's settings must not be able to replace a file outside it."""
    name, _, path = pair.partition("=")
    path = _path(path, folder)
    inside = os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), ""))
    if name not in FILE_FORMATS or not inside:
        raise ValueError(f"formats ({', '.join(FILE_FORMATS)}), each with a file inside {folder}")
    return f"{name}={path}"


def _absolute(paths: Any) -> list[str]:
    return [os.path.abspath(path) for path in as_paths(paths)]


def merged(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A given value replaces the stored one; among KEY=VALUE pairs, only that of the same key."""
    overruled: tuple[str, ...] = ()
    if given.get("static") or given.get("root"):
        overruled = _OF_THE_MODEL
        if given.get("root"):
            overruled += ("target", "plugin")  # these are paths outside the image
    elif "model" in given and _absolute(given["model"]) != stored.get("model"):
        overruled = ("inputs", "dim")  # they describe the other model
    values = {name: value for name, value in stored.items() if name not in overruled}
    for name, value in given.items():
        if _KINDS.get(name) in ("pairs", "provider pairs") and name in values:
            value = [*values[name], *as_pairs(value)]
        values[name] = value
    return values
