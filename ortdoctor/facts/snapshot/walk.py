"""Visits every part of a snapshot, whatever fields it has."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, TypeVar

from ortdoctor.facts.snapshot.codec import field_types, without_none

T = TypeVar("T")


def parts(value: object, trail: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    """The value and all within it, each with the field names, keys and indexes that lead there."""
    yield trail, value
    inner: Any = ()
    if dataclasses.is_dataclass(value):
        inner = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif isinstance(value, Mapping):
        inner = value.items()
    elif isinstance(value, (tuple, list)):
        inner = enumerate(value)
    for step, part in inner:
        yield from parts(part, (*trail, str(step)))


def map_texts(value: T, change: Callable[[str, str], str], label: str = "") -> T:
    """A copy with `change(text, label)` for each text and key, but for fields of fixed choices.

    The label is the name of the field, or the key, under which the text is stored.
    """
    result: Any = value
    if isinstance(value, str):
        result = change(value, label)
    elif isinstance(value, (tuple, list)):
        result = type(value)(map_texts(item, change, label) for item in value)
    elif isinstance(value, Mapping):
        result = {change(key, ""): map_texts(item, change, key) for key, item in value.items()}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        kind: type = type(value)
        changed = {n: map_texts(getattr(value, n), change, n) for n in _free_fields(kind)}
        result = dataclasses.replace(value, **changed)
    return typing.cast(T, result)


@cache
def _free_fields(kind: type) -> list[str]:
    hints = field_types(kind)
    return [field.name for field in dataclasses.fields(kind) if not _is_choice(hints[field.name])]


def _is_choice(hint: Any) -> bool:
    hint = without_none(hint) or hint
    if typing.get_origin(hint) is tuple:
        return _is_choice(typing.get_args(hint)[0])
    return typing.get_origin(hint) is Literal
