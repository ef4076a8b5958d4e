"""What any of the readers here returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.target import Gap, Platform
from ortdoctor.support.record import record
from ortdoctor.system.children.stand_in_for import Owner
from ortdoctor.system.files import Files


@record
class Sighting:
    """Beside the facts, how its process was set up. Only `program` and `gaps` are stored."""

    program: ProgramFacts
    process: WatchedProcess  # the one whose ORT the probes are aimed at
    files: Files
    variables: Mapping[str, str] = field(default_factory=dict)
    started_as: tuple[str, ...] = ()  # paths that may name its interpreter, or its script
    owner: Owner | None = None
    platform: Platform | None = None  # where its files cannot tell
    gaps: tuple[Gap, ...] = ()
