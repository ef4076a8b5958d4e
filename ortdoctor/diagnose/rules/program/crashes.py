"""A crash of the program that no rule explains."""

from __future__ import annotations

from ortdoctor.diagnose.rules.base import Code, Layer
from ortdoctor.diagnose.rules.common.phrases import crash_stack, uncaught_exception
from ortdoctor.diagnose.rules.program.api_calls import call_text
from ortdoctor.diagnose.rules.program.queries import death
from ortdoctor.diagnose.rules.symptoms.unexplained import UNEXPLAINED_CRASH
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

CRASH_IN_APPLICATION = Code(
    "crash-in-application",
    Layer.UNEXPLAINED,
    "the program crashes, although the same ORT files run the test models",
    """
    The ORT that the program loaded computes correctly in a fresh process. So look at the program,
    its language binding or its model: the lifetime and size of buffers, objects released twice or
    too early, the calling convention, and other libraries in the same process.

    This is never more than a suspicion, since the test models use only a small part of ORT.
    `ortdoctor check --model FILE` tries the model on its own. Where the stack shows that the crash
    was outside ORT, it is a warning and the verdict is `unknown`.
    """,
)


def crash_finding(snapshot: Snapshot, failure: Failure) -> Finding | None:
    """None for a process that never had ORT."""
    crash = failure.crash
    assert snapshot.program and crash and failure.pid is not None
    process = snapshot.program.process(failure.pid)
    if not process.uses_ort:
        return None
    evidence = [*uncaught_exception(crash), *crash_stack(crash.frames)]
    if process.crashed_in:
        evidence.insert(0, f"it happens inside {call_text(snapshot, process.crashed_in)}")
    if (snapshot.target.platform.system, snapshot.target.platform.machine) == ("windows", "x86"):
        evidence.append(
            "on 32-bit Windows ORT's C API is __stdcall; "
            "a binding that calls it as __cdecl corrupts the stack"
        )
    # A native program may hold ORT itself, or misuse it and then crash in its own code.
    is_elsewhere = process.sessions_watched and not process.calls_watched and _is_outside_ort(crash)
    runs = [snapshot.run_of(provider) for provider in snapshot.required]
    if is_elsewhere or all(run and run.status == "works" for run in runs):
        summary = f"the program dies with {death(crash)}"
        if is_elsewhere:
            summary += ", and ORT is nowhere on the stack"
        else:
            summary += ", but the same ORT files run the test models"
        remedy = "look at the program, its binding and its model, rather than the install"
        sessions = (each for each in snapshot.program.sessions if each.pid == process.pid)
        if not is_elsewhere and any(each.is_bound for each in sessions):
            remedy = (
                "see that each array whose address the program binds stays alive until the run "
                "returns, and is as large as the bound shape and type"
            )
        return CRASH_IN_APPLICATION.finding(
            summary,
            confidence="suspected",
            evidence=evidence,
            fixes=[Fix(remedy)],
            severity="warning" if is_elsewhere else "error",
            subject="program",
        )
    return UNEXPLAINED_CRASH.finding(
        f"the program dies with {death(crash)}, and no rule knows why",
        confidence="observed",
        evidence=evidence,
        subject="program",
    )


def _is_outside_ort(crash: Crash) -> bool:
    """Only a stack that was followed down to the interpreter can show that."""
    modules = [(frame.module or "").lower() for frame in crash.frames]
    reaches_python = any("python" in base_name(module) for module in modules)
    return reaches_python and not any("onnxruntime" in base_name(module) for module in modules)
