"""One record for everything that went wrong, wherever it was seen."""

from __future__ import annotations

from typing import Literal

from ortdoctor.facts.snapshot.process import Crash, Stage
from ortdoctor.support.record import record

# "model" is a probe's run of the user's model, and "session" is one of the user's own program.
Source = Literal["probe", "model", "program", "session", "log"]
# "printed" is a message in someone's output, with nothing known of what became of it.
Outcome = Literal[
    "error", "crash", "hang", "fallback", "unavailable", "wrong-result", "exit", "killed", "printed"
]


@record
class Failure:
    id: str  # unique within one report; findings list the ids that they explain
    source: Source
    ending: Outcome
    provider: str | None = None
    stage: Stage | None = None
    text: str = ""  # what was raised or printed
    crash: Crash | None = None
    libraries: tuple[str, ...] = ()  # those that its process had loaded
    model: str | None = None
    pid: int | None = None  # of the program's process
    stops: bool = True  # False where the program got over it
