"""A failure that goes away when one of ORT's own settings is changed."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.leave_out import Reduction, Reproduction
from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.rules.common.waits import hang_evidence
from ortdoctor.diagnose.sweep import (
    THREADS,
    caveats,
    settings_fix,
    settings_of,
    settings_text,
    sweep,
    what_is_at_fault,
)
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Subject
from ortdoctor.facts.snapshot.root import Snapshot

DEFAULT_SETTING_FAILS = Code(
    "default-setting-fails",
    Layer.OPTION,
    "it fails with ORT's default settings, and works with one changed",
    """
    ortdoctor tried ORT's settings for threads, spinning, the pre-packing of weights, the memory
    arena, memory patterns and optimisation. The finding names the fewest that must change.

    None of them changes what a model computes, so this is most likely a bug in this release of ORT,
    or in how it meets this machine. The setting avoids it, and another release may not need it.
    """,
)
_VERBS = {"crash": "crashes", "hang": "hangs"}


def failing_canaries(snapshot: Snapshot) -> Iterator[tuple[str, Reproduction]]:
    """By the failure's id. A session's settings can matter only once ORT itself has loaded."""
    for run in snapshot.runs:
        is_reached = run.stage != "import" and run.provider in snapshot.required
        if is_reached and run.status in ("crash", "hang", "error"):
            yield f"probe:{providers.title(run.provider)}", Reproduction(run.provider, run)


@rule()
def a_setting_cures_the_canaries(snapshot: Snapshot) -> Iterator[Finding]:
    for failure, reproduction in failing_canaries(snapshot):
        reduction = sweep(snapshot, reproduction)
        if reduction.cured:
            yield setting_finding(snapshot, reproduction, reduction, [failure], "install")


def setting_finding(
    snapshot: Snapshot,
    reproduction: Reproduction,
    reduction: Reduction,
    failures: list[str],
    subject: Subject,
) -> Finding:
    run, settings, target = reproduction.failed, settings_of(reduction), snapshot.target
    who = (
        f"a session on {providers.title(run.provider)}"
        if subject == "install"
        else f"the {subject}"
    )
    evidence = [*how_it_ends(run), *quoted(run)]
    if run.status == "hang":
        evidence = [*hang_evidence(snapshot, run.child)[:1], *evidence]
    if THREADS in settings and (target.cores or 0) > (target.usable_cores or 0) > 0:
        evidence.append(
            f"the system lists {target.cores} cores, and this process may use {target.usable_cores}"
        )
    return DEFAULT_SETTING_FAILS.finding(
        f"{who} {_VERBS.get(run.status, 'fails')} with {what_is_at_fault(settings)}, "
        f"and works with {settings_text(settings)}",
        confidence="observed",
        about=settings,
        explains=failures,
        provider=None if subject == "program" else run.provider,
        evidence=[*evidence, *caveats(settings, run.status == "crash")],
        fixes=[
            settings_fix(snapshot, settings, None if subject == "program" else reduction.change)
        ],
        subject=subject,
    )
