"""What a watched program did, as facts that those of another run can be compared with."""

from __future__ import annotations

from ortdoctor.facts.snapshot.program import ProgramError
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.output.bundle.fact import Fact, Facts, leaves
from ortdoctor.support.paths import base_name


def program_facts(snapshot: Snapshot) -> Facts:
    program = snapshot.program
    if program:
        for misuse in program.misuses:
            value = f"{misuse.kind.replace('-', ' ')}, at {misuse.call.function}"
            yield Fact(f"misuse of {misuse.object}", value, (misuse.object, misuse.call.function))
        for index, session in enumerate(program.sessions):
            if session.model:
                terms = (session.model, base_name(session.model))
                yield Fact(f"run sessions {index} model", session.model, terms)
        for error in program.errors:
            yield from _wrong_types(error)
    yield from leaves({"": snapshot.native, "run": program})


def _wrong_types(error: ProgramError) -> Facts:
    """A feed is kept only where a run failed, so only what is wrong with it is a difference."""
    declared = {each.name: each.type for each in error.declared or ()}
    for fed in error.feed or ():
        wanted = declared.get(fed.name, fed.type)
        if fed.type != wanted:
            yield Fact(f"wrong type for input {fed.name}", f"{fed.type} for {wanted}", (fed.type,))


def failed_loads(snapshot: Snapshot) -> Facts:
    """The names that were tried. A loader tries each in dozens of folders."""
    loads = snapshot.program.failed_loads if snapshot.program else ()
    tried = dict.fromkeys(base_name(each.path) for load in loads for each in load.attempts)
    nearby = dict.fromkeys(base_name(each.path) for load in loads for each in load.nearby)
    if tried:
        value = f"tried {', '.join(tried)}"
        if nearby:
            value += f"; nearby: {', '.join(nearby)}"
        yield Fact("failed load of ORT", value, (*tried, *nearby))


def ort_versions(snapshot: Snapshot) -> tuple[str, ...]:
    """Of the ORT that the target gets, and of every other copy that a module brings."""
    shared = list(snapshot.program.shared) if snapshot.program else []
    if snapshot.native and snapshot.native.shared:
        shared.append(snapshot.native.shared)
    versions = {snapshot.ort_version, *(copy.version for each in shared for copy in each.copies)}
    return tuple(sorted(filter(None, versions)))
