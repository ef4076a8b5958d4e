"""What was seen of the user's program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.waits import telling_threads, thread_text
from ortdoctor.diagnose.rules.native.queries import bringer_text
from ortdoctor.diagnose.rules.program.queries import (
    death,
    failed_to_load,
    fails_by_itself,
    how_program_ends,
    is_cpu_first,
    loaded_providers,
    local,
    titles,
)
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedSession
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

MOST_LINES = 10
_MOST_THREADS = 3
_UNSEEN = "which nodes ran there was not seen"


def program_lines(report: Report, in_full: bool) -> list[str]:
    program = report.snapshot.program
    if program is None:
        return []
    # Under a failure a finding quotes the error, or says it more plainly.
    with_errors = in_full or report.verdict != "fail"
    details = _details(report.snapshot, program, with_errors)
    counts = Counter((*details, *_several_orts(report, program)))
    lines = [f"  {line}" + f" ({count} times)" * (count > 1) for line, count in counts.items()]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [f"  and {len(lines) - MOST_LINES + 1} more, in the JSON report"]
    broken = [x.name for x in report.providers if x.status not in ("works", "not-checked")]
    if report.verdict == "unknown" and fails_by_itself(program) and broken and not program.sessions:
        advice = f"its sessions were not seen; it may have asked for what fails: {titles(broken)}"
        lines.append(f"  {advice}")
    return [f"{program.name} {how_program_ends(program)}", *lines]


def _details(snapshot: Snapshot, program: ProgramFacts, with_errors: bool) -> Iterator[str]:
    if program.exit_code or program.stopped_by_deadline:
        yield from _last_moment(snapshot, program)
    for process in program.processes[1:]:
        if process.crash and is_fault(process.crash):
            name = base_name(process.executable or "?")
            yield f"its child {name} died with {death(process.crash)}"
    for session in program.sessions:
        model = shortened(snapshot, session.model) if session.model else "a model given as bytes"
        yield f"{model}: {_outcome(session, with_errors)}"
    for process in program.processes:
        if process.uses_ort and not process.sessions_watched:
            name, tried = base_name(process.executable or "?"), loaded_providers(process)
            failed = [each for each in tried if failed_to_load(snapshot, process, each)]
            got = [each for each in tried if each not in failed]
            yield f"{name} loaded ORT and {titles(got)}; {_UNSEEN}" if got else f"{name} loaded ORT"
            if failed:
                yield f"{name} tried to load {titles(failed)}"


def _last_moment(snapshot: Snapshot, program: ProgramFacts) -> Iterator[str]:
    for stacks in program.stacks:
        who = "it"
        if stacks.pid != program.processes[0].pid:
            who = f"its child {base_name(stacks.executable or '?')}"
        for number, thread in enumerate(telling_threads(stacks)[:_MOST_THREADS]):
            subject = f"another thread of {who}" if number else who
            yield f"when stopped, {subject} {thread_text(snapshot, thread)}"


def _several_orts(report: Report, program: ProgramFacts) -> Iterator[str]:
    """Those that no finding lists already."""
    named = {path for finding in report.findings for path in finding.about}
    for process in program.shared:
        loaded = [copy for copy in process.copies if copy.is_loaded]
        if len(loaded) > 1 and not all(copy.path in named for copy in loaded):
            yield from (bringer_text(report.snapshot, process, copy) for copy in loaded)


def _outcome(session: WatchedSession, with_error: bool) -> str:
    asked = f"asked for {titles(session.asked)}; " if session.asked else ""
    if session.registered is None:
        failure = "had not returned when its process ended"
        if session.error:
            failure = f"raised {session.error[:200]}" if with_error else "failed"
        return f"{asked}creating the session {failure}"
    if is_cpu_first(session):
        return f"{asked}on the CPU, which is listed first"
    if accelerators := local(session.registered):
        return f"{asked * bool(session.lost)}got {titles(accelerators)}; {_UNSEEN}"
    return f"{asked * bool(session.lost)}on the CPU"
