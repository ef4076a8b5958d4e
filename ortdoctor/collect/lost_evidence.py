"""When a probe's account cannot be trusted, through no fault of the target."""

from __future__ import annotations

from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.support.errors import OWN_FAILURE

_LONGEST_MESSAGE = 300


def lost_evidence(child: ChildRun) -> str | None:
    """Why the probe shows nothing either way. A crash or a hang is seen from outside."""
    if child.ending in ("crashed", "timed-out"):
        return None
    for event in child.events_named("raised"):
        if not event.get("own"):
            return None
        message = " ".join(event["message"].split())[:_LONGEST_MESSAGE]
        return f"{OWN_FAILURE} in its probe: {event['type']}: {message}"
    if child.events_dropped and child.ending == "finished":
        return "the probe said more than there was room for, so some of it was lost"
    return None
