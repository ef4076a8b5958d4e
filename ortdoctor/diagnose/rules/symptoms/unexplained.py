"""Failures that no other rule accounts for: the evidence, and no guess."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer
from ortdoctor.diagnose.rules.common.phrases import (
    AT_STAGE,
    crash_stack,
    limit_text,
    uncaught_exception,
)
from ortdoctor.diagnose.rules.common.queries import said
from ortdoctor.diagnose.rules.common.shell import variable_fix
from ortdoctor.diagnose.rules.common.waits import hang_evidence, hang_text
from ortdoctor.diagnose.rules.symptoms.execution import cured_by, without_provider_options
from ortdoctor.diagnose.signatures.runtime import NO_MEMORY
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import base_name

UNEXPLAINED_CRASH = Code(
    "unexplained-crash",
    Layer.UNEXPLAINED,
    "the process died, and no rule knows why",
    """
    The finding gives the signal, the stage, the library that was executing and the top of the
    stack. That library is where the fault surfaced, which need not be where it began.

    `-v` shows the whole stack. `ortdoctor bundle` gathers what a maintainer would ask for.
    """,
)
UNEXPLAINED_ERROR = Code(
    "unexplained-error",
    Layer.UNEXPLAINED,
    "ORT raised an error or exited, and no rule knows why",
    """
    The finding quotes what ORT raised or printed. `-v` shows more of it, and `ortdoctor bundle`
    gathers what a maintainer would ask for.
    """,
)
HANG = Code(
    "hang",
    Layer.UNEXPLAINED,
    "a probe did not finish in time, or the program was stuck inside ORT",
    """
    The finding says what the thread was waiting in, and whether the process was still doing any
    work. `-v` shows the stacks of all its threads.

    One that had stopped working is stuck. One that was still computing may only be slow: a GPU that
    is newer than the build has every kernel compiled on first use, which can take minutes. Try a
    longer `--timeout` once.
    """,
)
OUT_OF_MEMORY = Code(
    "out-of-memory",
    Layer.UNEXPLAINED,
    "memory ran out",
    """
    An allocation failed, or the kernel ended the process for its memory. Test models need very
    little, so look for a limit (`ulimit -v`, a container's), or for another process that fills the
    GPU. GPU libraries reserve far more address space than they use, so `ulimit -v` stops them
    early.
    """,
)

_UNDER_A_LIMIT = r"failed to map segment|pthread_create failed|cannot map zero-fill"


def probe_finding(snapshot: Snapshot, run: ProviderRun, provider: str | None) -> Finding:
    child, limit = run.child, snapshot.target.memory_limit
    who = f"with {providers.title(provider)}, " if provider else ""
    when = AT_STAGE[run.stage or "import"]
    if run.unfinished_canary and run.stage in ("session", "run"):
        when += f" ({run.unfinished_canary})"
    fixes = [*without_provider_options(snapshot, run), *_without_preloads(snapshot)]

    if child.out_of_memory or said(run, NO_MEMORY.pattern) or (limit and said(run, _UNDER_A_LIMIT)):
        code, summary = OUT_OF_MEMORY, f"{who}memory runs out {when}"
        evidence = quoted(run, f"{NO_MEMORY.pattern}|{_UNDER_A_LIMIT}")
        if child.out_of_memory:
            evidence.append("the kernel's OOM killer ended the process")
        if limit:
            evidence.append(f"the address space is limited to {limit >> 20} MB")
        if limit or _limits_that_may_matter(snapshot, code):
            fixes.append(Fix(f"raise that limit (ulimit -{'v' if limit else 'd'})"))
        else:
            fixes.append(Fix("free or add memory"))
    elif run.status == "hang":
        code = HANG
        summary = f"{who}{hang_text(snapshot, child)} {when}"
        evidence = [*hang_evidence(snapshot, child), *quoted(run)]
    elif child.crash:
        code = UNEXPLAINED_CRASH
        module = f" in {base_name(child.crash.module)}" if child.crash.module else ""
        summary = f"{who}{child.crash.title}{module} {when}; no rule knows why"
        stack = [*uncaught_exception(child.crash), *crash_stack(child.crash.frames)]
        evidence = [*_initialiser(run), *stack, *quoted(run)]
    elif run.status == "unavailable":
        code, summary, evidence = UNEXPLAINED_ERROR, f"{who}ORT offers no such provider", []
    else:
        code = UNEXPLAINED_ERROR
        what = run.raised.type if run.raised else f"the process exits with {child.exit_code}"
        summary = f"{who}{what} {when}; no rule knows why"
        evidence = quoted(run, most=3)
    limits = _limits_that_may_matter(snapshot, code)
    evidence += (f"no trial could lift {limit_text(snapshot, name)[0]}" for name in limits)
    return code.finding(
        summary,
        confidence="observed",
        about=[*cured_by(snapshot, run.provider, fixes), *limits],
        provider=provider,
        evidence=evidence,
        fixes=fixes,
    )


def _limits_that_may_matter(snapshot: Snapshot, code: Code) -> list[str]:
    """Hard limits, which only whoever set them can lift."""
    limits = snapshot.surroundings.limits if snapshot.surroundings else ()
    names = [each.name for each in limits if not each.can_lift]
    if code is OUT_OF_MEMORY:
        return [name for name in names if name in ("RLIMIT_AS", "RLIMIT_DATA")]
    return names


def _without_preloads(snapshot: Snapshot) -> Iterator[Fix]:
    """For a report that was saved before the surroundings were searched, and has this trial."""
    if snapshot.surroundings is None and (snapshot.environment or {}).get("LD_PRELOAD"):
        yield variable_fix(snapshot, "run without LD_PRELOAD", "LD_PRELOAD", None)


def _initialiser(run: ProviderRun) -> list[str]:
    trace = run.child.trace
    if trace and trace.ends_in_initialiser and trace.last_initialiser:
        return [
            f"the last thing to run was the start-up code of {base_name(trace.last_initialiser)}"
        ]
    return []
