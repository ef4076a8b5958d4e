"""Providers that load, but run nothing or run it wrongly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import CanaryResult, ProviderRun
from ortdoctor.support.words import listed

SILENT_FALLBACK = Code(
    "silent-fallback",
    Layer.DEVICE,
    "the provider was asked for, and nothing ran on it",
    """
    When a provider cannot start, or takes none of a model's nodes, ORT runs the model on the CPU
    and the program exits 0. `get_available_providers()` lists what was compiled in, and
    `get_providers()` what was registered; neither shows where nodes ran.

    For a test model this is reported only if no more exact cause is known, with what ORT printed.
    Under `ortdoctor run` it marks a session of your program that did not get what it asked for.
    """,
)
WRONG_RESULT = Code(
    "wrong-result",
    Layer.DEVICE,
    "a provider ran, and its numbers are wrong",
    """
    A test model's answer is computed without ORT, from values that are exact even in 16-bit floats,
    so a difference is not rounding. It points to a faulty driver or device, to libraries of
    different releases, or to an emulation layer. Do not trust this provider's results here.

    With `--model`, it means that an output differs from the CPU's by more than `--rtol` and
    `--atol` allow.
    """,
)

_COMPLAINT = r"(?i)error|fail|not (available|supported|found)|invalid|unable|cannot"


def fallback_finding(snapshot: Snapshot, run: ProviderRun) -> Finding:
    how = "the session was created without it"
    if run.canaries and (run.registered is None or run.provider in run.registered):
        how = "it was registered, but ORT gave every test model to the CPU"
    return SILENT_FALLBACK.finding(
        f"{providers.title(run.provider)} was asked for, and nothing ran on it",
        confidence="observed",
        about=cured_by(snapshot, run.provider, without_provider_options(snapshot, run)),
        provider=run.provider,
        evidence=[how, *quoted(run, _COMPLAINT, most=2)],
        fixes=without_provider_options(snapshot, run),
    )


@rule()
def wrong_result(snapshot: Snapshot) -> Iterator[Finding]:
    for run in snapshot.runs:
        wrong = [canary for canary in run.canaries if not canary.correct]
        if not wrong:
            continue
        right = [canary.name for canary in run.ran_there if canary.correct]
        yield WRONG_RESULT.finding(
            f"{providers.title(run.provider)} computes wrong numbers for "
            f"{listed(canary.name for canary in wrong)}, with no error",
            confidence="observed",
            provider=run.provider,
            evidence=[
                *map(_how_wrong, wrong),
                *([f"it got {listed(right)} right"] if right else ()),
            ],
            fixes=[
                *without_provider_options(snapshot, run),
                Fix("do not use this provider here; try another driver, or other library releases"),
            ],
        )


def without_provider_options(snapshot: Snapshot, run: ProviderRun) -> Iterator[Fix]:
    for key, value in snapshot.request.options_of(run.provider).items():
        yield Fix(
            f"leave out the provider option {key}={value}",
            change=Change(provider_options={key: None}),
        )


def cured_by(snapshot: Snapshot, provider: str, fixes: Iterable[Fix]) -> Iterator[str]:
    """The options and variables without which the canaries were seen to pass."""
    for fix in fixes:
        trial = snapshot.trial_of(provider, fix.change) if fix.change else None
        if trial and trial.run and trial.run.status == "works":
            yield from (*trial.change.provider_options, *trial.change.environment)


def _how_wrong(canary: CanaryResult) -> str:
    if canary.largest_error is None:
        return f"{canary.name} gave the wrong shape, or values that are not finite"
    return f"{canary.name} is off by up to {canary.largest_error:.3g}"
