"""Crashes that come of how a Python program's threads and IO bindings use ORT."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.program.lifetimes import USED_BY_TWO_THREADS
from ortdoctor.diagnose.rules.program.queries import crash_id, death, error_id, session_name
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.root import Snapshot

THREAD_OUTLIVES_PYTHON = Code(
    "thread-outlives-python",
    Layer.OPTION,
    "a daemon thread is still inside ORT when Python exits",
    """
    Python does not wait for a daemon thread. It ends one as soon as that thread asks for the GIL
    again, which ORT does as a run returns. ORT's C++ code cannot be unwound in that way, so the
    process aborts with "terminate called without an active exception", after its work is done.
    """,
)


@rule()
def thread_outlives_python(snapshot: Snapshot) -> Iterator[Finding]:
    for process in snapshot.program.processes if snapshot.program else ():
        crash = process.crash
        if crash is None or crash.signal != "SIGABRT" or not _is_in_ort(crash):
            continue
        if any(frame.symbol == "PyThread_exit_thread" for frame in crash.frames):
            yield THREAD_OUTLIVES_PYTHON.finding(
                "Python exits while a daemon thread is inside ORT, which aborts the process",
                confidence="observed",
                explains=[crash_id(process.pid)],
                evidence=["that thread's stack has PyThread_exit_thread above ORT's frames"],
                fixes=[Fix("tell the thread to stop, and join it before the program ends")],
                subject="program",
            )


@rule(last_resort=True)
def binding_shared(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if program is None:
        return
    for number, session in enumerate(program.sessions):
        if not session.shares_binding:
            continue
        errors = enumerate(program.errors)
        # With a lock, a run that is simply wrong would fail every time.
        failed = [error_id(n) for n, x in errors if x.session == number and x.feed is None]
        failed = failed if session.ran else []
        crash, evidence = program.process(session.pid).crash, []
        if crashed := bool(crash and is_fault(crash) and _is_in_ort(crash)):
            assert crash
            failed.append(crash_id(session.pid))
            evidence.append(f"the program dies with {death(crash)}")
        if failed:
            yield USED_BY_TWO_THREADS.finding(
                f"several threads run {session_name(snapshot, session)} with the same IOBinding",
                confidence="suspected",
                about=[session.model],
                explains=failed,
                evidence=evidence,
                fixes=[Fix("call session.io_binding() in each thread, or for each request")],
                severity="error" if crashed or program.exit_code else "warning",
                subject="program",
            )


def _is_in_ort(crash: Crash) -> bool:
    modules = (crash.module, *(frame.module for frame in crash.frames))
    return any("onnxruntime_pybind11_state" in (module or "") for module in modules)
