"""Reads the provider probe's events into a verdict on that provider."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ortdoctor.collect.lost_evidence import lost_evidence
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.runs import CanaryResult, LoadedRuntime, ProviderRun, Raised, Status

_LONGEST_MESSAGE = 4000
_ENOUGH_CPU_SECONDS = 2.0


def read_run(provider: str, child: ChildRun) -> ProviderRun:
    registered, devices = _last(child, "registered"), _last(child, "devices")
    canaries = tuple(decode(CanaryResult, dict(event)) for event in child.events_named("canary"))
    attempts = [event["name"] for event in child.events_named("attempt")]
    runtime = _last(child, "runtime")
    run = ProviderRun(
        provider=provider,
        status="not-checked",
        child=replace(child, events=()),
        runtime=decode(LoadedRuntime, runtime) if runtime else None,
        registered=tuple(registered["providers"]) if registered else None,
        devices=tuple(": ".join(device) for device in devices["devices"]) if devices else None,
        canaries=canaries,
        unfinished_canary=attempts[-1] if len(attempts) > len(canaries) else None,
        raised=read_raised(child),
    )
    if why_not := lost_evidence(child):
        return replace(run, raised=None, why_not=why_not)
    status = _status(run, unavailable=bool(child.events_named("unavailable")))
    run = replace(run, status=status)
    if not run.failed:
        return run
    run = replace(run, imports=tuple(event["name"] for event in child.events_named("import")))
    if child.ending != "finished":
        return replace(run, stage=child.stage or "import")
    if run.raised:
        return replace(run, stage=run.raised.stage)
    return replace(run, stage="run" if canaries else "load")


def unless_starved(run: ProviderRun) -> ProviderRun:
    """The canaries need a second or two of a core. A probe that never got that has not hung."""
    stacks = run.child.stacks
    if run.status != "hang" or not (stacks and stacks.threads) or stacks.idle_seconds:
        return run
    if stacks.threads[0].state != "R" or stacks.threads[0].cpu_seconds >= _ENOUGH_CPU_SECONDS:
        return run
    why = "it was still at work when --timeout passed; give it longer"
    return replace(run, status="not-checked", stage=None, why_not=why)


def read_raised(child: ChildRun) -> Raised | None:
    event = _last(child, "raised")
    if event is None:
        return None
    message = event["message"][:_LONGEST_MESSAGE]
    files = tuple(event.get("files", ()))
    return Raised(event["stage"] or "import", event["type"], message, files)


def _status(run: ProviderRun, unavailable: bool) -> Status:
    by_ending: dict[str, Status] = {
        "crashed": "crash",
        "timed-out": "hang",
        "exited-early": "error",
        "deadline": "not-checked",
        "not-started": "not-checked",
    }
    if run.child.ending in by_ending:
        return by_ending[run.child.ending]
    if run.raised:
        return "error"
    if unavailable:
        # A plugin that loads and finds no device is in the build, but leaves sessions on the CPU.
        return "unavailable" if run.devices is None else "fallback"
    if not all(canary.correct for canary in run.canaries):
        return "wrong-result"
    kept = run.registered is None or run.provider in run.registered
    # No provider takes every operator, so one canary that ran there is proof enough.
    return "works" if kept and run.ran_there else "fallback"


def _last(child: ChildRun, name: str) -> dict[str, Any] | None:
    events = child.events_named(name)
    return dict(events[-1]) if events else None
