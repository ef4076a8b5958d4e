"""A failure that goes away when one of the user's options is left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.search import Experiment, Order, Untried, search, smallest_set, trying_a_fix
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.words import listed

OPTION_CAUSES_FAILURE = Code(
    "option-causes-failure",
    Layer.OPTION,
    "it fails with one of your options, and works without",
    """
    The test models or your model failed, and passed in a fresh process with these options left out.
    The finding names the fewest that must go. Under `ortdoctor run` it may also be an option that
    a provider refused by name.

    The option need not be wrong in itself. It may lead ORT onto a path with a bug, which another
    release has fixed.
    """,
)


def options_text(snapshot: Snapshot, provider: str, change: Change) -> str:
    """The options that the change leaves out."""
    request = snapshot.request
    pairs = [(key, request.options[key]) for key in change.options]
    pairs += [(key, request.options_of(provider)[key]) for key in change.provider_options]
    return listed(f"{key}={value}" for key, value in pairs)


def option_searches(snapshot: Snapshot) -> Iterator[tuple[ProviderRun, Change] | Untried]:
    """For each failing provider, the options to leave out, or the trial that is needed to tell."""
    given = list(snapshot.request.options)
    for run in snapshot.runs:
        if not (given and run.failed) or run.stage == "import" or run.status == "unavailable":
            continue
        works_without = partial(_works_without, snapshot, run.provider)
        try:
            if works_without(given):
                yield run, Change(options=dict.fromkeys(smallest_set(given, works_without)))
        except Untried as untried:
            if run.provider in snapshot.required:
                yield untried


@search(order=Order.FIXES, progress=trying_a_fix, side_by_side=True)
def options_left_out(snapshot: Snapshot) -> Iterator[Experiment]:
    return (each.experiment for each in option_searches(snapshot) if isinstance(each, Untried))


def _works_without(snapshot: Snapshot, provider: str, keys: Sequence[str]) -> bool:
    change = Change(options=dict.fromkeys(keys))
    trial = snapshot.trial_of(provider, change)
    if trial is None:
        raise Untried(provider, change)
    return trial.run is not None and trial.run.status == "works"


@rule(supersedes=("wrong-result",))
def option_breaks_canaries(snapshot: Snapshot) -> Iterator[Finding]:
    for result in option_searches(snapshot):
        if isinstance(result, Untried):
            continue
        run, change = result
        options = options_text(snapshot, run.provider, change)
        yield OPTION_CAUSES_FAILURE.finding(
            f"with {options}, the test models fail on {providers.title(run.provider)}",
            confidence="observed",
            about=[*change.options, *change.provider_options],
            provider=run.provider,
            evidence=[*how_it_ends(run), *quoted(run)],
            fixes=[Fix(f"leave out {options}", change=change)],
        )
