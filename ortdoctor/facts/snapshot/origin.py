"""When, and on what kind of computer, a bundle was made."""

from __future__ import annotations

from ortdoctor.support.record import record


@record
class Origin:
    date: str | None = None  # in UTC, such as 2026-03-01T14:05Z
    label: str | None = None  # as --label gave it
    kernel: str | None = None
    processor: str | None = None
    memory: int | None = None  # bytes
