"""Keeps an option that is a credential out of every report, redacted or not."""

from __future__ import annotations

from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.walk import map_texts
from ortdoctor.output.redaction.shapes import SHORTEST_SECRET, is_plain
from ortdoctor.support.secret_names import names_a_secret

_PLACEHOLDER = "redacted-secret"


def without_secret_options(snapshot: Snapshot) -> Snapshot:
    request = snapshot.request
    secrets = {
        (name, value)
        for options in (request.options, *request.provider_options.values())
        for name, value in options.items()
        if value and names_a_secret(name)
    }
    if not secrets:
        return snapshot
    # ORT's log and its errors repeat a session's options.
    repeated = [value for _, value in secrets if len(value) >= SHORTEST_SECRET]
    repeated = sorted((value for value in repeated if not is_plain(value)), key=len, reverse=True)

    def replaced(text: str, label: str) -> str:
        if (label, text) in secrets:
            return _PLACEHOLDER
        for value in repeated:
            text = text.replace(value, _PLACEHOLDER)
        return text

    return map_texts(snapshot, replaced)
