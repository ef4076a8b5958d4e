"""What a run of the model one node at a time shows: a stray access, or progress."""

from __future__ import annotations

import math
from dataclasses import replace

from ortdoctor.diagnose.rules.model.nodes import Culprit
from ortdoctor.diagnose.rules.model.trials import WHOLE, ModelTrials, is_memory_fault, with_model
from ortdoctor.facts.queries import can_be_stepped, is_same_code
from ortdoctor.facts.snapshot.model import ModelFacts, ModelRun
from ortdoctor.facts.snapshot.model_change import Cut
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU

_FEW_ELEMENTS = 10_000  # on which no single operator has seconds of work to do
_ENDLESS_TURNS = 10**9


def stepped(snapshot: Snapshot, model: ModelFacts, trials: ModelTrials) -> ModelRun | None:
    """The user's options are left out, since they are tried by themselves."""
    if trials.provider != CPU or trials.failure.outcome.stage == "session":
        return None
    if not can_be_stepped(model):
        return None
    plain = replace(WHOLE, options=dict.fromkeys(snapshot.request.options))
    return trials.attempt(with_model(plain, stepwise=True), 0)


def straying_node(trials: ModelTrials, run: ModelRun | None) -> Culprit | None:
    """The node that faults when it runs alone, with nothing in memory around its inputs."""
    if run is None or run.outcome.stage != "run" or not is_memory_fault(run.outcome):
        return None
    # A crash in other code may be another fault, or one that only running alone brings about.
    is_same = is_same_code(run.outcome.child.crash, trials.failure.outcome.child.crash)
    return _node_of(trials, run) if is_same else None


def unfinished_node(trials: ModelTrials, run: ModelRun | None) -> Culprit | None:
    """The node that took most of the time by itself, and had not ended."""
    if run is None or run.outcome.status != "hang":
        return None
    return _node_of(trials, run) if run.step_began < run.outcome.child.seconds / 4 else None


def has_no_end(culprit: Culprit) -> bool:
    """As against a node that has a great deal to compute."""
    values = {value.name: value for value in culprit.inputs}
    if culprit.node.operator == "Loop":
        turns = values.get(culprit.node.inputs[0])
        if turns is None:
            return not culprit.node.inputs[0]
        return any(x.isdecimal() and int(x) >= _ENDLESS_TURNS for x in turns.offending_values)
    is_small = sum(math.prod(value.shape) for value in culprit.inputs) < _FEW_ELEMENTS
    return bool(culprit.inputs) and is_small and not culprit.has_contents


def _node_of(trials: ModelTrials, run: ModelRun) -> Culprit | None:
    if run.step is None or run.last_node is None:
        return None
    plain = replace(WHOLE, options={"graph_optimization_level": "none"})
    before = trials.attempt(with_model(plain, cut=Cut(run.step, watch=True)), 0)
    return Culprit(run.last_node, run.step, before.watched)
