"""A child that asks for CUDA anew, after its parent had started it."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.program.misuse import SESSION_AFTER_FORK
from ortdoctor.diagnose.rules.program.queries import errors_saying, session_name, sessions_of
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot


@rule(supersedes=("silent-fallback",))
def cuda_after_fork(snapshot: Snapshot) -> Iterator[Finding]:
    run = snapshot.run_of(CUDA)
    if snapshot.program is None or run is None or run.status != "works":
        return
    for session in sessions_of(snapshot):
        refused = "CUDA failure 3:" in f"{session.fallback_reason} {session.error}"
        if refused and snapshot.program.process(session.pid).forked:
            yield SESSION_AFTER_FORK.finding(
                "a forked child cannot start CUDA, though a fresh process can",
                confidence="observed",
                about=[session.model],
                explains=errors_saying(snapshot.program, session.error),
                provider=CUDA,
                evidence=[
                    f"in child {session.pid}, {session_name(snapshot, session)} got CUDA error 3, "
                    "as happens once the parent has used CUDA"
                ],
                fixes=[
                    Fix("keep the parent from using CUDA, in ORT or in torch, before it forks"),
                    Fix(
                        "start children without a fork",
                        code='multiprocessing.set_start_method("spawn")',
                    ),
                ],
                subject="program",
            )
            return
