"""Squares what the probes found with what the program itself was seen to get."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.diagnose.rules.program.queries import has_more_than_probe, obtained, why_unseen
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Gap


def reconciled(snapshot: Snapshot) -> Snapshot:
    return _with_unconfirmed_providers(_trusting_the_program(snapshot))


def _trusting_the_program(snapshot: Snapshot) -> Snapshot:
    """A provider that the program got is not at fault for failing to load in a probe."""
    assert snapshot.program is not None
    sessions = snapshot.program.sessions
    for run in snapshot.runs:
        got = any(run.provider in (session.registered or ()) for session in sessions)
        lost = any(run.provider in session.lost for session in sessions)
        got = got and not lost and run.status in ("fallback", "unavailable")
        if (got or has_more_than_probe(snapshot, run.provider)) and not run.canaries:
            why = "the program got it, by some setup that a probe does not repeat; see "
            why += "--preload" if got else "`ortdoctor check --env`"
            rest = tuple(name for name in snapshot.required if name != run.provider) or (CPU,)
            snapshot = replace(
                snapshot.with_gap(Gap(f"that {providers.title(run.provider)} computes", why)),
                request=replace(snapshot.request, require=rest),
            )
    return snapshot


def _with_unconfirmed_providers(snapshot: Snapshot) -> Snapshot:
    """A required provider is a gap if nothing shows whether the program got it."""
    assert snapshot.program is not None
    for provider in snapshot.program.demanded:
        if obtained(snapshot, provider) is None:
            what = f"that the program got {providers.title(provider)}"
            why = why_unseen(snapshot, provider) or "its library was mapped, but not probed"
            snapshot = snapshot.with_gap(Gap(what, why, True, provider))
    return snapshot
