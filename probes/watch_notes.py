"""Writes what the watcher sees to a file that the doctor reads."""

from __future__ import annotations

import os

FOLDER = os.path.dirname(os.path.dirname(__file__))
MOST_NOTES = 5000
_notes_written = 0


def note(event: str, **fields: object) -> None:
    """Appends a line for the doctor. No descriptor is held, since the program may close any."""
    global _notes_written
    _notes_written += 1
    if _notes_written >= MOST_NOTES:
        if _notes_written > MOST_NOTES:
            return
        event, fields = "incomplete", {"why": f"only the first {MOST_NOTES} events are recorded"}
    line = ascii({"event": event, "pid": os.getpid(), **fields}) + "\n"
    try:
        descriptor = os.open(os.path.join(FOLDER, "notes"), os.O_WRONLY | os.O_APPEND)
    except OSError:  # the doctor has finished, or the program changed its user
        return
    try:
        os.write(descriptor, line.encode("ascii"))
    except OSError:
        pass
    finally:
        os.close(descriptor)
