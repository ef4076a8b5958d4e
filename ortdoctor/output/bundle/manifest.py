"""The list of what a bundle holds, and the limits that its writer and its reader share."""

from __future__ import annotations

from ortdoctor.support.record import record

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SNAPSHOT = "snapshot.json"

MOST_MEMBERS = 1000
LARGEST_MANIFEST = 1 << 20
LARGEST_SNAPSHOT = 32 << 20
LARGEST_LOG = 8 << 20
LARGEST_BUNDLE = 1 << 30  # unpacked
CHUNK = 1 << 20


@record
class Member:
    name: str
    size: int
    sha256: str


@record
class Manifest:
    format_version: int
    doctor_version: str
    redacted: bool
    members: tuple[Member, ...]
