"""Picks the session of a watched program that the probes are to replay, with its model and feed."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ortdoctor.collect.program.kept import Kept
from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.diagnose.rules.common.waits import is_idle, is_in_ort_call
from ortdoctor.diagnose.rules.program.queries import local
from ortdoctor.facts.feeds import input_misfits
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.settings import ModelSettings
from ortdoctor.facts.snapshot.program import (
    ProgramFacts,
    WatchedProcess,
    WatchedSession,
)

_LONG_CPU_SECONDS = 3.0  # a program that is stopped sooner was merely starting


def suspect_model(
    program: ProgramFacts, process: WatchedProcess, kept: Kept
) -> ModelSettings | None:
    if any(each.pid == process.pid for each in program.misuses):
        return None  # the fault is in the program's calls, whatever the model
    suspects = (*_sessions_that_ended_it(program, process, kept), *_raised(program, process, kept))
    for session, feed in suspects:
        has_file = session.model is not None and os.path.isfile(session.model)
        path = session.model if has_file else _whole_copy(kept.model(session))
        if path:
            return ModelSettings(path, feed, session=program.sessions.index(session))
    return None


def _whole_copy(path: str | None) -> str | None:
    """A copy lacks the external data that the program's model had, and would seem broken."""
    from ortdoctor.collect.model.reading import external_data

    return path if path and not list(external_data(path)) else None


def _sessions_that_ended_it(
    program: ProgramFacts, process: WatchedProcess, kept: Kept
) -> Iterator[tuple[WatchedSession, str | None]]:
    """The session whose model may be why the process crashed or hung, if no misuse was seen."""
    own = [session for session in program.sessions if session.pid == process.pid]
    if not own or any(session.bindings and not local(session.registered) for session in own):
        return
    if own[-1].registered is None and not own[-1].error:
        if is_fault(process.crash) or _was_long_in_ort(program, process):
            yield own[-1], None
        return
    model = process.crashed_in.model if process.crashed_in else None
    named = [each for each in own if model and each.model == model]
    last = max(reversed(named or own), key=kept.fed_at)
    crash = process.crash
    if crash and is_fault(crash):
        if ORT_FILE.search(crash.module or "/onnxruntime.so"):
            yield last, kept.last_feed(last)
    elif _was_long_in_ort(program, process) and (kept.fed_at(last) or not last.ran):
        yield last, kept.last_feed(last)


def _was_long_in_ort(program: ProgramFacts, process: WatchedProcess) -> bool:
    for stacks in program.stacks:
        if stacks.pid != process.pid or not (program.exit_code or is_idle(stacks)):
            continue
        for thread in filter(is_in_ort_call, stacks.threads):
            if is_idle(stacks) or thread.cpu_seconds >= _LONG_CPU_SECONDS:
                return True
    return False


def _raised(
    program: ProgramFacts, process: WatchedProcess, kept: Kept
) -> Iterator[tuple[WatchedSession, str | None]]:
    """Caught or not. The error that ended a process comes first."""
    for error in sorted(program.errors, key=lambda error: not error.fatal):
        if error.session is None or program.process(error.pid).executable != process.executable:
            continue
        session = program.sessions[error.session]
        if error.during == "session":
            later = program.sessions[error.session + 1 :]
            if error.fatal or not any(s.model == session.model and s.registered for s in later):
                yield session, None
        elif not (input_misfits(error) or (session.bindings and not local(session.registered))):
            feed = kept.failed_feed(error)
            # Generated inputs tell nothing of a session that fails on some feeds only.
            if feed or not session.ran:
                yield session, feed
