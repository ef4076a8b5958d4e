"""Failures that may come of how we ran the model, and so may say nothing about it."""

from __future__ import annotations

import re

from ortdoctor.diagnose.rules.model.search import Blame
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.model import ModelFacts
from ortdoctor.facts.snapshot.target import CPU

_UNREGISTERED = re.compile(r"([\w.-]+):(\w+)\(-?\d+\) is not a registered function/op")
_ORTS_OWN_DOMAINS = re.compile(r"ai\.onnx(\.ml)?|com\.microsoft(\.nchwc|\.experimental)?")


def may_be_inputs(model: ModelFacts, blame: Blame) -> bool:
    """Whether the inputs were generated, and others might not make it fail."""
    outcome, culprit = blame.run.outcome, blame.culprit
    if blame.seen_in_program:
        return False
    if not model.feeds or model.inputs_file or outcome.stage != "run":
        return False
    if (
        blame.settings
        or blame.without_options
        or blame.level
        or any(map(_mends_graph, blame.repairs))
    ):
        return False  # it ran on the same inputs
    if culprit is None or culprit.has_contents or not culprit.inputs:
        return True
    # A sound constant, such as the k of TopK, can look wrong beside a size that was guessed.
    is_clear = blame.offender and not (outcome.raised and model.dimensions)
    return any(x.from_inputs for x in culprit.inputs if x == blame.offender or not is_clear)


def _mends_graph(fix: Fix) -> bool:
    """Whether an edit that leaves all values as they were got the model to run."""
    repair = fix.change.model.repair if fix.change and fix.change.model else None
    return fix.tried == "worked" and repair is not None and repair.kind != "ones"


def custom_operator(blame: Blame) -> str | None:
    match = _UNREGISTERED.search(blame.run.outcome.said)
    return f"{match[1]}:{match[2]}" if match and not _ORTS_OWN_DOMAINS.fullmatch(match[1]) else None


def only_as_reference(model: ModelFacts, blame: Blame) -> bool:
    """The CPU is only the reference for a model that runs where it is meant to.

    That costs the comparison, and so the pass. A crash is a fault wherever it happens.
    """
    if is_fault(blame.run.outcome.child.crash):
        return False
    others = [run.outcome for run in model.runs if run.outcome.provider != CPU]
    return blame.run.outcome.provider == CPU and bool(others) and not any(x.failed for x in others)


def why_unsettled(model: ModelFacts, blame: Blame) -> str | None:
    """Set where a sound model would end the same way. A crash is a fault, whatever the inputs."""
    if blame.is_slow:
        return "it was still computing when --timeout passed"
    if only_as_reference(model, blame):
        return None
    if operator := custom_operator(blame):
        return f"{operator} is a custom operator, and ortdoctor cannot register its library"
    cpu = model.run_of(CPU)
    is_refused = blame.run.outcome.raised and cpu and cpu.outcome.raised
    if is_refused and may_be_inputs(model, blame):
        return "it refused the generated inputs; give real ones with --inputs"
    return None
