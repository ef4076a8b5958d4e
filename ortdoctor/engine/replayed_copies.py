"""Takes the paths of the watcher's temporary copies out of a snapshot."""

from __future__ import annotations

from ortdoctor.facts.snapshot.model import GIVEN_AS_BYTES, PROGRAMS_FEED
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.walk import map_texts


def without_copies(snapshot: Snapshot) -> Snapshot:
    model, program = snapshot.model, snapshot.program
    if model is None or model.session is None or program is None:
        return snapshot
    shown = program.sessions[model.session].model or GIVEN_AS_BYTES

    def change(text: str, label: str) -> str:
        text = text.replace(model.path, shown)
        return text.replace(model.inputs_file, PROGRAMS_FEED) if model.inputs_file else text

    return map_texts(snapshot, change)
