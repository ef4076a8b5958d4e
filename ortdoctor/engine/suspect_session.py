"""Picks the session of a watched program whose model the probes are to try."""

from __future__ import annotations

import os

from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.diagnose.rules.program.queries import local
from ortdoctor.facts.feeds import input_misfits
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.snapshot.program import (
    ProgramFacts,
    WatchedProcess,
    WatchedSession,
)


def suspect_session(program: ProgramFacts, process: WatchedProcess) -> WatchedSession | None:
    if any(each.pid == process.pid for each in program.misuses):
        return None  # the fault is in the program's calls, whatever the model
    return _session_that_crashed(program, process) or _session_that_raised(program, process)


def _session_that_crashed(program: ProgramFacts, process: WatchedProcess) -> WatchedSession | None:
    """The session whose model may be why the process crashed, if no misuse was seen."""
    own = [session for session in program.sessions if session.pid == process.pid]
    if not own or any(session.bindings and not local(session.registered) for session in own):
        return None
    model = process.crashed_in.model if process.crashed_in else None
    last = next((each for each in reversed(own) if model and each.model == model), own[-1])
    crash = process.crash
    if not (crash and is_fault(crash)):
        return None
    in_ort = ORT_FILE.search(crash.module or "/onnxruntime.so")
    return last if last.registered is None or in_ort else None


def _session_that_raised(program: ProgramFacts, process: WatchedProcess) -> WatchedSession | None:
    """Caught or not. The error that ended a process comes first."""
    for error in sorted(program.errors, key=lambda error: not error.fatal):
        if error.session is None or program.process(error.pid).executable != process.executable:
            continue
        session = program.sessions[error.session]
        if error.during == "session":
            later = program.sessions[error.session + 1 :]
            is_cleared = any(s.model == session.model and s.registered for s in later)
            is_cleared = is_cleared and not error.fatal
        else:
            is_misbound = bool(session.bindings) and not local(session.registered)
            is_cleared = session.ran or is_misbound or bool(input_misfits(error))
        if not is_cleared and session.model and os.path.isfile(session.model):
            return session
    return None
