"""Makes one record of the sessions, or the errors, that are alike."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.collect.program.notes import Notes
from ortdoctor.facts.snapshot.program import ProgramError, WatchedSession


def without_repeats(notes: Notes) -> tuple[tuple[WatchedSession, ...], tuple[ProgramError, ...]]:
    """A session stands where the last of its kind did, so that the order tells what came later."""
    kinds = {key: repr(replace(s, ran=False, count=1)) for key, s in notes.sessions.items()}
    sessions: dict[str, WatchedSession] = {}
    for key, session in notes.sessions.items():
        if same := sessions.pop(kinds[key], None):
            session = replace(
                session, ran=session.ran or same.ran, count=session.count + same.count
            )
        sessions[kinds[key]] = session
    places = {kind: index for index, kind in enumerate(sessions)}
    errors: dict[ProgramError, ProgramError] = {}
    for key, error in notes.errors.items():
        session_kind = kinds.get(notes.error_sessions[key] or "", "")
        error = replace(error, session=places.get(session_kind))
        kind = replace(error, fatal=False, count=1)
        if first := errors.get(kind):
            error = replace(
                error, fatal=error.fatal or first.fatal, count=error.count + first.count
            )
        errors[kind] = error
    return tuple(sessions.values()), tuple(errors.values())
