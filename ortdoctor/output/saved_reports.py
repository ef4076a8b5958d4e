"""Reads the snapshot out of a bundle or a saved report."""

from __future__ import annotations

import json
import re
from itertools import islice
from typing import Any

from ortdoctor.facts.report import SCHEMA_VERSION
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.root import SNAPSHOT_VERSION, Snapshot
from ortdoctor.support.errors import InputError

# Parsed, each list or object costs some 30 times its text, so the size alone bounds too little.
_MOST_CONTAINERS = 1_000_000


class NoReport(InputError):
    """The file is whole, and is something else."""


def read_snapshot(path: str) -> Snapshot:
    """Of the one report that `path` holds."""
    from ortdoctor.output.saved_files import find_saved

    first, *more = islice(find_saved(path), 2)
    if more:
        raise InputError(f"{path} holds several reports; `ortdoctor report` compares those")
    if isinstance(first.content, InputError):
        raise first.content
    return first.content


def parse_snapshot(data: bytes, name: str) -> Snapshot:
    """`data` is a JSON report, or the snapshot.json of a bundle."""
    stored = _json(data, name)
    if isinstance(stored, dict) and "doctor_version" in stored and "target" in stored:
        stored = {"snapshot": stored}
    if not isinstance(stored, dict) or not isinstance(stored.get("snapshot"), dict):
        raise NoReport(f"{name} holds no snapshot; `ortdoctor check --format json` writes one")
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
        hint = "" if b"{" in data[:16] else "; `ortdoctor explain` reads a log"
        raise InputError(f"{name} is not a JSON report, or is cut short: {error}{hint}") from None
