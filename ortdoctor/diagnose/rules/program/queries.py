"""Questions about a watched program that its rules, its report and its exit code share."""

from __future__ import annotations

import re
from typing import Literal

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.program import (
    ProgramError,
    ProgramFacts,
    WatchedProcess,
    WatchedSession,
)
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

_BAD_FILE = re.compile(r"NO_SUCHFILE|INVALID_PROTOBUF|INVALID_GRAPH")


def sessions_of(snapshot: Snapshot) -> tuple[WatchedSession, ...]:
    return snapshot.program.sessions if snapshot.program else ()


def local(names: tuple[str, ...] | None) -> list[str]:
    """The providers that compute on this machine, other than the CPU's."""
    return [name for name in names or () if name != CPU and not providers.describe(name).remote]


def fell_back(session: WatchedSession) -> bool:
    return bool(local(session.lost)) and not local(session.registered)


def is_cpu_first(session: WatchedSession) -> bool:
    """Whether it has accelerators, and the CPU comes before them all and leaves them no nodes."""
    order, accelerators = session.registered or (), local(session.registered)
    return bool(accelerators) and CPU in order[: order.index(accelerators[0])]


def loaded_providers(process: WatchedProcess) -> list[str]:
    return _providers_of(process.libraries or ())


def _providers_of(paths: tuple[str, ...]) -> list[str]:
    found = (providers.of_library(base_name(path)) for path in paths)
    return [provider.name for provider in found if provider]


def has_more_than_probe(snapshot: Snapshot, provider: str | None) -> bool:
    """Whether a process had a provider (None: ORT itself), and all that a probe lacks for it."""
    closures = (each for each in snapshot.closures or () if each.provider == provider)
    links = (link for closure in closures for link in closure.links)
    missing = {base_name(x.name) for x in links if x.state == "missing" and x.kind == "linked"}
    if snapshot.program is None or not missing:
        return False
    for process in snapshot.program.processes:
        # A mapping has the real file's name, which goes on from the soname.
        held = [f"{base_name(path)}." for path in process.libraries or ()]
        has_all = all(any(file.startswith(f"{name}.") for file in held) for name in missing)
        has_it = provider in loaded_providers(process) if provider else process.uses_ort
        if has_all and has_it and not process.sessions_watched:
            return True
    return False


def failed_to_load(snapshot: Snapshot, process: WatchedProcess, provider: str) -> bool:
    """A load that fails maps the library for a moment too. ORT never unloads CUDA's on Linux."""
    if provider == providers.CUDA and provider in _providers_of(process.unloaded):
        return True
    run = snapshot.run_of(provider)
    return bool(run and run.failed) and not has_more_than_probe(snapshot, provider)


def obtained(snapshot: Snapshot, provider: str) -> bool | None:
    """Whether the program had the provider. None where the watch could not tell."""
    program = snapshot.program or ProgramFacts()
    for session in program.sessions:
        if provider in (session.registered or ()) and (
            provider == CPU or not is_cpu_first(session)
        ):
            return True
    # Where sessions cannot be seen, a library that was loaded stands for its provider.
    unseen = unwatched(program)
    if unseen and provider == CPU:
        return True
    run = snapshot.run_of(provider)
    for process in unseen:
        if provider in loaded_providers(process) and not failed_to_load(
            snapshot, process, provider
        ):
            was_probed = run is not None and run.status != "not-checked"
            return True if was_probed or has_more_than_probe(snapshot, provider) else None
    return None if why_unseen(snapshot, provider) else False


def why_unseen(snapshot: Snapshot, provider: str) -> str | None:
    """How the program could have had the provider without that being seen."""
    program = snapshot.program or ProgramFacts()
    unseen = unwatched(program)
    if program.incomplete:
        return "some of its sessions may have been missed"
    if not unseen and any(each.uses_ort for each in program.processes):
        return None
    if providers.describe(provider).library is None:
        is_seen = not unseen and any(each.sessions_watched for each in program.processes[:1])
        return None if is_seen else "its sessions were not seen, and this provider has no library"
    if any(provider in loaded_providers(each) for each in unseen):
        return None
    if any(map(_is_unknown_provider, (x for each in unseen for x in each.libraries or ()))):
        return "it loaded a plugin, which may have supplied this provider"
    if program.coverage == "samples":
        return "not every process was followed to its end, so a library may have been missed"
    if program.coverage == "exits" and provider != providers.CUDA:
        return "ORT unloads this provider, and may have done so between two looks at the program"
    return None


def _is_unknown_provider(path: str) -> bool:
    name = base_name(path)
    is_known = providers.library_stem(name) == "shared" or providers.of_library(name)
    return "onnxruntime_providers_" in name and not is_known


def session_name(snapshot: Snapshot, session: WatchedSession) -> str:
    model = shortened(snapshot, session.model) if session.model else "a model given as bytes"
    return f"the session for {model}"


def titles(names: tuple[str, ...] | list[str] | None) -> str:
    return listed(map(providers.title, names or ()))


def death(crash: Crash) -> str:
    return crash.title + (f" in {base_name(crash.module)}" if crash.module else "")


def unwatched(program: ProgramFacts) -> list[WatchedProcess]:
    """The processes that used ORT, and whose sessions could not be seen."""
    return [each for each in program.processes if each.uses_ort and not each.sessions_watched]


def fails_by_itself(program: ProgramFacts) -> bool:
    """As against a program that succeeded, or that was told to end."""
    crash = program.processes[0].crash if program.processes else None
    if program.stopped_by_deadline or (program.interrupted and not is_fault(crash)):
        return False
    return is_fault(crash) if crash else bool(program.exit_code)


def error_id(index: int) -> str:
    return f"error:{index}"


def crash_id(pid: int) -> str:
    return f"crash:{pid}"


def errors_of(program: ProgramFacts) -> tuple[ProgramError, ...]:
    """Older reports have only the errors of sessions, and the one that ended a Python."""
    if program.errors:
        return program.errors
    last = program.uncaught
    errors = []
    for index, session in enumerate(program.sessions):
        if session.error:
            is_last = last is not None and last.text == session.error.strip()
            errors.append(ProgramError(session.pid, "session", session.error, None, index, is_last))
    if last and not any(error.fatal for error in errors):
        during: Literal["import", "other"] = "import" if last.importing else "other"
        errors.append(ProgramError(0, during, last.text, last.importing, fatal=True))
    return tuple(errors)


def errors_saying(program: ProgramFacts, text: str | None) -> list[str]:
    """The ids of the errors that have this text."""
    errors = enumerate(errors_of(program))
    return [error_id(index) for index, error in errors if text and error.text in text]


def session_of(program: ProgramFacts, error: ProgramError) -> WatchedSession | None:
    if error.session is None or not 0 <= error.session < len(program.sessions):
        return None
    return program.sessions[error.session]


def stops_program(program: ProgramFacts, error: ProgramError) -> bool:
    """Whether the program never got what it wanted, even if it caught the error and exited 0."""
    if error.fatal and program.exit_code:
        return True
    if error.during == "import":
        return error.importing in (None, "onnxruntime") and not error.recovered
    session = session_of(program, error)
    if session is None:
        return error.during == "session" and not any(x.registered for x in program.sessions)
    same_model = [each for each in program.sessions if _same_model(each, session)]
    if error.during == "run":
        return not any(each.ran for each in same_model)
    if any(each.registered for each in same_model):
        return False
    # A program may try a provider on a small model, and then run its real one elsewhere.
    went_on = any(each.registered and each.asked != session.asked for each in program.sessions)
    return not (local(session.asked) and went_on and not _BAD_FILE.search(error.text))


def _same_model(one: WatchedSession, other: WatchedSession) -> bool:
    if one.model and other.model:
        return one.model == other.model
    return one.model_size == other.model_size


def how_program_ends(program: ProgramFacts) -> str:
    crash = program.processes[0].crash if program.processes else None
    if program.stopped_by_deadline:
        return "was still running at the deadline, and was killed"
    if crash and crash.signal == "SIGKILL" and program.interrupted == "SIGINT":
        return "went on after Ctrl-C, and was killed"
    if crash:
        return f"died with {death(crash)}" if is_fault(crash) else f"was ended by {crash.signal}"
    if program.examined:
        return "is running" if program.examined.source == "live" else "was running"
    return f"exited with {program.exit_code}"
