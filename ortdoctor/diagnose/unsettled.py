"""What the runs in a snapshot leave open, so that the verdict cannot be a pass."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.model.inconclusive import why_unsettled
from ortdoctor.diagnose.rules.model.search import blames
from ortdoctor.diagnose.rules.symptoms.surroundings import unsteady_failures
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.queries import has_failed, has_passed
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Gap


def unsettled(snapshot: Snapshot) -> list[Gap]:
    return list(
        dict.fromkeys(
            (
                *_unfinished(snapshot),
                *_uncompared(snapshot),
                *_lost_trials(snapshot),
                *unsteady_failures(snapshot),
            )
        )
    )


def _unfinished(snapshot: Snapshot) -> Iterator[Gap]:
    """Older reports have these gaps among their own."""
    for blame in blames(snapshot):
        why = why_unsettled(snapshot.model, blame) if snapshot.model else None
        if why and (gap := Gap("that the model runs", why, required=True)) not in snapshot.gaps:
            yield gap


def _uncompared(snapshot: Snapshot) -> Iterator[Gap]:
    runs = snapshot.model.runs if snapshot.model else ()
    if not any(run.outcome.provider == CPU and has_failed(run) for run in runs):
        return
    for run in filter(has_passed, runs):
        provider = run.outcome.provider
        why = "the model fails on the CPU, so they could not be compared"
        yield Gap(f"the model's numbers on {providers.title(provider)}", why, True, provider)


def _lost_trials(snapshot: Snapshot) -> Iterator[Gap]:
    for trial in snapshot.trials:
        run = trial.model_run.outcome if trial.model_run else trial.run
        if run and run.why_not and not trial.change.brief:
            what = f"a trial on {providers.title(trial.provider)}"
            yield Gap(what, run.why_not, True, trial.provider)
