"""Reads the snapshot out of a bundle or a saved report."""

from __future__ import annotations

import io
import json
import re
from typing import Any, BinaryIO

from ortdoctor.facts.report import SCHEMA_VERSION
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.root import SNAPSHOT_VERSION, Snapshot
from ortdoctor.output.bundle.manifest import LARGEST_SNAPSHOT
from ortdoctor.support.errors import InputError

ZIP_START = b"PK"
# Parsed, each list or object costs some 30 times its text, so the size alone bounds too little.
_MOST_CONTAINERS = 1_000_000


def read_snapshot(path: str) -> Snapshot:
    try:
        with open(path, "rb") as stream:
            data = stream.read(len(ZIP_START))
            if data == ZIP_START and stream.seekable():
                return _from_bundle(stream, path)
            data += stream.read(LARGEST_SNAPSHOT)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if len(data) > LARGEST_SNAPSHOT:
        raise InputError(f"{path} is over {LARGEST_SNAPSHOT >> 20} MB, which no report is")
    if data.startswith(ZIP_START):  # from a pipe
        return _from_bundle(io.BytesIO(data), path)
    return parse_snapshot(data, path)


def parse_snapshot(data: bytes, name: str) -> Snapshot:
    """`data` is a JSON report, or the snapshot.json of a bundle."""
    stored = _json(data, name)
    if isinstance(stored, dict) and "doctor_version" in stored and "target" in stored:
        stored = {"snapshot": stored}
    if not isinstance(stored, dict) or not isinstance(stored.get("snapshot"), dict):
        raise InputError(f"{name} holds no snapshot; `ortdoctor check --format json` writes one")
    versions = (
        (SCHEMA_VERSION, stored.get("schema_version")),
        (SNAPSHOT_VERSION, stored["snapshot"].get("version")),
    )
    if any(isinstance(found, int) and found > known for known, found in versions):
        raise InputError(f"{name} is from a newer ortdoctor; upgrade this one to read it")
    try:
        return decode(Snapshot, stored["snapshot"])
    except InputError as error:
        raise InputError(f"{name} is damaged: {error}") from None


def _from_bundle(stream: BinaryIO, name: str) -> Snapshot:
    from ortdoctor.output.bundle.read import read_bundle

    return parse_snapshot(read_bundle(stream, name), name)


def _json(data: bytes, name: str) -> Any:
    if not data.strip():
        raise InputError(f"{name} is empty")
    if data.count(b"[") + data.count(b"{") > _MOST_CONTAINERS:
        raise InputError(f"{name} is too large: it has more parts than any report")
    if fenced := re.fullmatch(rb"(?s)\s*```\w*(.*)```\s*", data):  # as copied from an issue
        data = fenced[1]
    try:
        return json.loads(data)  # which tells UTF-8, -16 and -32 apart, with or without a BOM
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a JSON report, or is cut short: {error}") from None
