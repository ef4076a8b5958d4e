"""Dataclasses to plain JSON values and back, led by their annotations."""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, TypeVar

from ortdoctor.support.errors import InputError

T = TypeVar("T")


def encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: encode(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return [encode(item) for item in value]
    return value


def decode(kind: type[T], value: object, where: str = "snapshot") -> T:
    """Rebuilds a value, checking every type. Unknown fields are passed over."""
    return typing.cast(T, _decode(kind, value, where))


@cache
def field_types(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def has_default(field: dataclasses.Field[Any]) -> bool:
    return (field.default, field.default_factory) != (dataclasses.MISSING, dataclasses.MISSING)


def without_none(kind: Any) -> Any:
    """X for `X | None`, which is the only union that is stored, and None for any other type."""
    if typing.get_origin(kind) not in (typing.Union, types.UnionType):
        return None
    (inner,) = (option for option in typing.get_args(kind) if option is not type(None))
    return inner


def _decode(kind: Any, value: object, where: str) -> Any:
    if kind is Any:
        return value
    if inner := without_none(kind):
        return None if value is None else _decode(inner, value, where)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{where} should be one of {', '.join(map(str, arguments))}")
        return value
    if origin is tuple:
        items = _expect(list, value, where)
        return tuple(_decode(arguments[0], item, f"{where}[{i}]") for i, item in enumerate(items))
    if origin is Mapping:
        pairs = _expect(dict, value, where).items()
        return {key: _decode(arguments[1], item, f"{where}.{key}") for key, item in pairs}
    if dataclasses.is_dataclass(kind):
        return _decode_fields(kind, _expect(dict, value, where), where)
    return value if kind is float and type(value) is int else _expect(kind, value, where)


def _decode_fields(kind: Any, stored: dict[str, object], where: str) -> Any:
    values = {}
    for field in dataclasses.fields(kind):
        name = field.name
        if name in stored:
            values[name] = _decode(field_types(kind)[name], stored[name], f"{where}.{name}")
        elif not has_default(field):
            raise InputError(f"{where} lacks its {name!r} field")
    return kind(**values)


_JSON_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def _expect(kind: type, value: object, where: str) -> Any:
    if type(value) is not kind:
        raise InputError(f"{where} should be {_JSON_NAMES.get(kind, 'a number')}")
    return value
