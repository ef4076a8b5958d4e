"""What `ortdoctor verify` records of a machine, so that it can be judged again anywhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.record import record

# The install as it is, and the faults that can be planted in a child without root.
SceneName = Literal[
    "untouched", "hidden device", "library off the path", "stub driver", "broken driver", "crash"
]
# What the vendors' own tools are asked.
Question = Literal["nvidia gpus", "nvidia cuda", "mac release", "mac silicon", "windows release"]


@record
class Scene:
    name: SceneName
    snapshot: Snapshot | None = None  # its `gpu` holds the driver's answers, whatever the ORT
    why_not: str | None = None


@record
class Verification:
    scenes: tuple[Scene, ...]
    answers: Mapping[str, str] = field(default_factory=dict)  # by question, as the tool printed it
    verification_version: int = 1


@record
class Comparison:
    what: str
    outcome: Literal["agrees", "differs", "skipped"]
    detail: str
