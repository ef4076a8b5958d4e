"""A model that was still computing when its time ran out."""

from __future__ import annotations

from ortdoctor.diagnose.rules.base import Code, Layer
from ortdoctor.diagnose.rules.model.phrases import node_text, value_text
from ortdoctor.diagnose.rules.model.search import Blame
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.model import ModelFacts

MODEL_STILL_RUNNING = Code(
    "model-still-running",
    Layer.MODEL,
    "the model needs more time than --timeout gives it",
    """
    The process was still at work when it was ended, and nothing shows that it would never finish.
    That is no fault, but no answer was seen, so the verdict is `unknown`.

    Check again with a longer `--timeout`, or with smaller inputs through `--dim`.
    """,
)


def slow_finding(model: ModelFacts, blame: Blame) -> Finding:
    outcome, steps = blame.run.outcome, blame.steps
    doing = "being loaded" if outcome.stage == "session" else "computing"
    evidence = []
    if blame.culprit:
        evidence.append(f"most of the time goes to {node_text(blame.culprit.node)}")
        evidence += map(value_text, blame.culprit.inputs[:3])
    elif steps and steps.step:
        evidence.append(f"it makes progress: {steps.step} of {model.node_count} nodes in that time")
    seconds = outcome.child.seconds
    return MODEL_STILL_RUNNING.finding(
        f"the model is still {doing} after {seconds:.0f} s, and may only be slow",
        confidence="observed",
        evidence=evidence,
        fixes=[Fix(f"check again with --timeout {10 * seconds:.0f}")],
    )
