"""The JSON Schema of a report, made from the types themselves."""

from __future__ import annotations

import dataclasses
import typing
from typing import Any, Literal

from ortdoctor.facts.report import SCHEMA_VERSION, Report
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.codec import field_types, has_default, without_none
from ortdoctor.facts.snapshot.root import Snapshot

_PRIMITIVES = {str: "string", int: "integer", float: "number", bool: "boolean"}
# The contract promises these in every report, though Python gives them defaults.
_ALWAYS_PRESENT = {
    "stage",
    "crash",
    "module",
    "frames",
    "evidence",
    "caused_by",
    "fixes",
    "command",
    "tried",
}


def report_schema() -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    root = _object(Report, definitions)
    root["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "ortdoctor report",
        **root,
        "$defs": definitions,
    }


def _object(kind: type, definitions: dict[str, Any]) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {
        "type": "object",
        "required": [f.name for f in fields if not has_default(f) or f.name in _ALWAYS_PRESENT],
        "properties": {f.name: _schema(field_types(kind)[f.name], definitions) for f in fields},
    }


def _schema(kind: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (Snapshot, Change):  # these follow the snapshot's own version
        return {"type": "object"}
    if inner := without_none(kind):
        return {"anyOf": [_schema(inner, definitions), {"type": "null"}]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": _schema(arguments[0], definitions)}
    if kind in _PRIMITIVES:
        return {"type": _PRIMITIVES[kind]}
    if kind.__name__ not in definitions:
        definitions[kind.__name__] = _object(kind, definitions)
    return {"$ref": f"#/$defs/{kind.__name__}"}
