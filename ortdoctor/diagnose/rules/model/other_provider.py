"""A node with no kernel on the CPU may be sound, and meant for another provider."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.queries import said
from ortdoctor.diagnose.rules.model.phrases import node_text
from ortdoctor.diagnose.rules.model.trials import WHOLE
from ortdoctor.diagnose.search import Untried
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.queries import has_passed
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.model import ModelFacts, ModelRun, Node
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU

# An operator that no provider knows gives another error: it is "not a registered function/op".
_NOT_ON_THIS_PROVIDER = r"Could not find an implementation for|Failed to find kernel for"
# No exporter writes these. ORT adds them between providers, and saves them with the graph.
_DEVICE_COPIES = ("MemcpyFromHost", "MemcpyToHost")


def provider_that_runs_it(snapshot: Snapshot, model: ModelFacts, failure: ModelRun) -> str | None:
    """One that this ORT is built for, though nobody may have asked for it."""
    if failure.outcome.provider != CPU or not said(failure.outcome, _NOT_ON_THIS_PROVIDER):
        return None
    for provider in snapshot.runtime.purpose if snapshot.runtime else ():
        run = model.run_of(provider)
        if run is None and provider not in snapshot.required:
            trial = snapshot.trial_of(provider, WHOLE)
            if trial is None:
                raise Untried(provider, WHOLE)
            run = trial.model_run
        if run and has_passed(run):
            return provider
    return None


def meant_for_another(node: Node, provider: str | None) -> tuple[str, list[Fix]] | None:
    """The summary and the fixes, if the node is not meant for the CPU."""
    fixes = []
    if provider:
        title = providers.title(provider)
        fixes.append(Fix(f"list {provider} among the session's providers", tried="worked"))
        summary = f"{node_text(node)} has no kernel, and the model works on {title}"
    if node.operator in _DEVICE_COPIES:
        summary = f"the model was saved by a session on a GPU, and {node_text(node)} needs one"
        fixes.append(Fix("for the CPU, use the original model, or optimise it in a CPU session"))
    return (summary, fixes) if fixes else None
