"""What the sessions of the user's program asked for, and what they got."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.program.queries import (
    fell_back,
    local,
    obtained,
    session_name,
    sessions_of,
    titles,
)
from ortdoctor.diagnose.rules.symptoms.execution import SILENT_FALLBACK, without_provider_options
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quoted, without_log_prefix
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.program import WatchedSession
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.words import counted, listed

OPTION_OVERRIDDEN = Code(
    "option-overridden",
    Layer.OPTION,
    "ORT replaced a session option that the program had set",
    """
    ORT changes some options without raising an error. Parallel execution becomes sequential with
    DirectML, and where there is only one inter-op thread. With `ORT_LOAD_CONFIG_FROM_MODEL=1`,
    options stored in the model win over the program's.

    Nothing fails, but the option does not have the effect that the program expects.
    """,
)
THREAD_AFFINITY = Code(
    "thread-affinity",
    Layer.OPTION,
    "ORT pins its threads to CPUs that the process was not given",
    """
    Unless `intra_op_num_threads` is set, ORT starts a thread for each core of the whole host and
    pins it there. Under `taskset` the threads leave the CPUs that the process was given. In a
    container or a batch job with a cpuset the pinning fails, ORT logs
    `pthread_setaffinity_np failed`, and too many threads share a few cores.

    With `intra_op_num_threads` set, ORT pins nothing.
    """,
)


@rule(supersedes=(SILENT_FALLBACK.name,))
def program_falls_back(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.program is None:
        return
    sessions, demanded = snapshot.program.sessions, snapshot.program.demanded
    lost = (name for session in sessions for name in local(session.lost))
    for provider in dict.fromkeys((*lost, *demanded)):
        losers = [session for session in sessions if provider in session.lost]
        if losers:
            yield _fallback(snapshot, provider, losers, provider in demanded)
        elif obtained(snapshot, provider) is False:
            yield from _never_used(snapshot, provider)


def _fallback(
    snapshot: Snapshot, provider: str, losers: list[WatchedSession], demanded: bool
) -> Finding:
    first = next(filter(fell_back, losers), losers[0])
    evidence = [f"{session_name(snapshot, first)} asked for {titles(first.asked)}"]
    if len(losers) > 1:
        evidence[0] += f", and {counted(len(losers) - 1, 'other session')} fared alike"
    run = snapshot.run_of(provider)
    if first.fallback_reason:
        reason = without_log_prefix(" ".join(first.fallback_reason.split()))
        evidence.insert(0, f"ORT gave up on it after: {reason[:400]}")
    elif run and run.status == "fallback":
        evidence += quoted(run, r"(?i)fail|error", most=2)
    fixes = (
        list(without_provider_options(snapshot, run)) if run and run.status == "fallback" else []
    )
    broken = [x for x in local(first.lost) if (other := snapshot.run_of(x)) and other.failed]
    if run and run.status == "works" and broken and first.fallback_reason:
        evidence.insert(0, f"it works, but ORT dropped the whole list when {titles(broken)} failed")
        fixes.append(Fix(f"until {titles(broken)} works, leave it out of the list of providers"))
    elif run and run.status == "works":
        evidence.append("it works in a fresh process, so look at how the program sets it up")
        given = first.provider_options.get(provider, {})
        if untried := [key for key in given if key not in snapshot.request.options_of(provider)]:
            fixes.append(Fix(f"try without {listed(untried)}, which that process was not given"))
    # A list of preferences that ends on some accelerator has done its job.
    stops = fell_back(first) and (demanded or provider in snapshot.required or not snapshot.runs)
    stops = stops or (demanded and not obtained(snapshot, provider))
    return SILENT_FALLBACK.finding(
        f"the program asked for {providers.title(provider)} and got {titles(first.registered)}",
        confidence="observed",
        about=[first.model],
        provider=provider,
        evidence=evidence,
        fixes=fixes,
        severity="error" if stops else "note",
        subject="program",
    )


def _never_used(snapshot: Snapshot, provider: str) -> Iterator[Finding]:
    assert snapshot.program is not None
    program, title = snapshot.program, providers.title(provider)
    if program.exit_code:
        return  # it may not have got that far
    got = [name for session in program.sessions for name in session.registered or ()]
    if got:
        evidence = f"its sessions have only {titles(got)}"
    elif any(each.uses_ort and not each.sessions_watched for each in program.processes):
        evidence = "the provider's library did not load in any of its processes"
    elif any(each.uses_ort for each in program.processes):
        evidence = "it created no session"
    else:
        evidence = "none of its processes loaded ORT"
    yield SILENT_FALLBACK.finding(
        f"{title} is required, and the program did not use it",
        confidence="observed",
        provider=provider,
        evidence=[evidence],
        subject="program",
    )


@rule()
def option_overridden(snapshot: Snapshot) -> Iterator[Finding]:
    sessions = [session for session in sessions_of(snapshot) if session.overridden]
    if not sessions:
        return
    changes = {
        f"{session_name(snapshot, session)}, on {titles(session.registered)}, set "
        f"{name}={session.options.get(name)} and has {name}={value}"
        for session in sessions
        for name, value in session.overridden.items()
    }
    keys = [name for session in sessions for name in session.overridden]
    names = listed(keys)
    yield OPTION_OVERRIDDEN.finding(
        f"ORT did not keep the program's {names}",
        confidence="observed",
        about=keys,
        evidence=sorted(changes)[:5],
        fixes=[Fix(f"do not set {names}, or remove what conflicts with it")],
        severity="warning",
        subject="program",
    )


@rule()
def thread_affinity(snapshot: Snapshot) -> Iterator[Finding]:
    stray = next((session for session in sessions_of(snapshot) if session.stray_cpus), None)
    refused = [line for run in snapshot.runs for line in quoted(run, "setaffinity_np failed")]
    if snapshot.program and snapshot.program.sessions:
        unset = ("intra_op_num_threads" not in each.options for each in snapshot.program.sessions)
        refused = refused if any(unset) else []
    if stray:
        summary = "ORT's threads left the CPUs that the program was given"
        evidence = [
            f"it may use CPU {_cpus(stray.allowed_cpus)}, and threads of "
            f"{session_name(snapshot, stray)} pinned themselves to CPU {_cpus(stray.stray_cpus)}"
        ]
    elif refused:
        summary, evidence = "ORT starts threads for cores that the process may not use", refused[:1]
    else:
        return
    yield THREAD_AFFINITY.finding(
        summary,
        confidence="observed",
        about=["intra_op_num_threads"],
        evidence=evidence,
        fixes=[
            Fix(
                "set the number of threads on the SessionOptions",
                code="options.intra_op_num_threads = len(os.sched_getaffinity(0))",
            )
        ],
        severity="warning",
        subject="program" if snapshot.program else "install",
    )


def _cpus(numbers: tuple[int, ...]) -> str:
    return listed(map(str, numbers), most=6)
