"""A program that was stopped while it was stuck in a call of ORT's."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.common.phrases import frame_text
from ortdoctor.diagnose.rules.common.waits import (
    STUCK_SECONDS,
    is_idle,
    is_in_ort_call,
    own_frames,
    thread_text,
)
from ortdoctor.diagnose.rules.program.queries import loaded_providers, local, session_name
from ortdoctor.diagnose.rules.symptoms.unexplained import HANG
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.process import ProcessStacks, ThreadStack
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.root import Snapshot

_STUCK_SECONDS_ON_DEVICE = 10.0  # the CPU may rest while a device computes


def hang_id(pid: int) -> str:
    return f"hang:{pid}"


def stuck_calls(program: ProgramFacts) -> Iterator[tuple[ProcessStacks, ThreadStack]]:
    """For each process that had stopped working, its first thread that was in a call of ORT's."""
    for stacks in program.stacks:
        sessions = (each for each in program.sessions if each.pid == stacks.pid)
        on_device = any(local(each.registered or each.asked) for each in sessions)
        on_device = on_device or bool(loaded_providers(program.process(stacks.pid)))
        thread = next(filter(is_in_ort_call, stacks.threads), None)
        if thread and is_idle(stacks, _STUCK_SECONDS_ON_DEVICE if on_device else STUCK_SECONDS):
            yield stacks, thread


def hang_finding(snapshot: Snapshot, failure: Failure) -> Finding:
    program = snapshot.program
    assert program
    stacks, thread = next(x for x in stuck_calls(program) if x[0].pid == failure.pid)
    who = "the program" if stacks.pid == program.processes[0].pid else f"process {stacks.pid}"
    when = "while it was watched" if program.examined else "when it was stopped"
    evidence = [f"it had done no work for {stacks.idle_seconds:.0f} s {when}"]
    unfinished = [x for x in program.sessions if x.pid == stacks.pid and x.registered is None]
    if unfinished and not unfinished[-1].error:
        evidence.append(f"it was creating {session_name(snapshot, unfinished[-1])}")
    named = [frame for frame in own_frames(thread) if frame.symbol] if not thread.python else []
    evidence += [f"in {frame_text(frame)}" for frame in (named or own_frames(thread))[:2]]
    fixes = []
    if not (program.may_rerun or program.examined):
        fixes.append(Fix("if the program is safe to start again, add --rerun to try changes on it"))
    return HANG.finding(
        f"{who} is stuck: it {thread_text(snapshot, thread)}",
        confidence="observed",
        evidence=evidence,
        fixes=fixes,
        subject="program",
    )
