"""Lists everything that went wrong in a snapshot, as records of one kind."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.common.queries import run_for
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.failure import Failure, Outcome, Source
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun

_ENDINGS: dict[str, Outcome] = {
    "error": "error",
    "crash": "crash",
    "hang": "hang",
    "fallback": "fallback",
    "unavailable": "unavailable",
    "wrong-result": "wrong-result",
}


def failures(snapshot: Snapshot) -> list[Failure]:
    """Causes come before their effects: the probes first, and the program's own ending last."""
    found = [*_of_probes(snapshot), *_of_model(snapshot)]
    if snapshot.program:
        from ortdoctor.diagnose.program_failures import program_failures

        found += program_failures(snapshot.program)
    return found


def _of_probes(snapshot: Snapshot) -> Iterator[Failure]:
    whole = run_for(snapshot, None)
    # What stops ORT from loading at all is one failure, however many providers were asked for.
    if whole and whole.failed and whole.stage == "import":
        yield _of_run(whole, "probe", None)
        return
    for run in snapshot.runs:
        if run.failed:
            yield _of_run(run, "probe", run.provider)


def _of_model(snapshot: Snapshot) -> Iterator[Failure]:
    if snapshot.model is None:
        return
    for run in snapshot.model.runs:
        if run.outcome.failed:
            yield _of_run(run.outcome, "model", run.outcome.provider, snapshot.model.path)


def _of_run(
    run: ProviderRun, source: Source, provider: str | None, model: str | None = None
) -> Failure:
    return Failure(
        id=f"{source}:{providers.title(provider) if provider else 'import'}",
        source=source,
        ending=_ENDINGS[run.status],
        provider=provider,
        stage=run.stage,
        text=run.said,
        crash=run.child.crash,
        libraries=run.child.trace.loaded if run.child.trace else (),
        model=model,
    )
