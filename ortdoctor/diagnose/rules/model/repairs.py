"""Edits that may get a model past a failing node, judged from the node and its inputs alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ortdoctor.diagnose.rules.model.nodes import Culprit
from ortdoctor.diagnose.rules.model.phrases import node_text, shown
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.model import NodeInput
from ortdoctor.facts.snapshot.model_change import Repair

_INTEGERS = (2, 3, 4, 5, 6, 7, 12, 13)
_MOST_VALUES_TRIED = 3


class Proposal(NamedTuple):
    repair: Repair
    fix: Fix
    value: NodeInput | None = None  # the input that it takes to be the offending one


def proposals(culprit: Culprit, at_run: bool) -> Iterator[Proposal]:
    node, index, where = culprit.node, culprit.index, node_text(culprit.node)
    values = {value.name: value for value in culprit.inputs}
    if node.calls_function:
        code = "model = onnx.inliner.inline_local_functions(model)"
        yield Proposal(Repair("inline"), Fix("inline the model's functions", code=code))
    if "" in node.outputs:
        yield Proposal(Repair("name-outputs", index), Fix(f"name every output of {where}"))
    if node.inputs[-1:] == ("",) and any(node.inputs):
        fix = Fix(f'drop the trailing "" from the inputs of {where}')
        yield Proposal(Repair("drop-trailing", index), fix)
    if node.operator in ("ConvInteger", "MatMulInteger") and node.inputs[2:3] == ("",):
        data = values.get(node.inputs[0])
        if data:
            fix = Fix(f"give {where} an explicit zero point of 0 as its third input")
            yield Proposal(Repair("zero-point", index, 2, data.element_type), fix)
    if at_run:
        yield from _without_empty_tensors(culprit, values)
        yield from _with_ones(culprit, values)


def _without_empty_tensors(culprit: Culprit, values: dict[str, NodeInput]) -> Iterator[Proposal]:
    joined = culprit.node.inputs if culprit.node.operator == "Concat" else ()
    if culprit.node.operator == "ConcatFromSequence" and culprit.inputs:
        source = culprit.inputs[0].producer
        joined = source.inputs if source and source.operator == "SequenceConstruct" else ()
    for number, name in enumerate(joined):
        if name in values and 0 in values[name].shape:
            fix = Fix(f"leave the empty tensor {shown(name)} out of what is joined")
            yield Proposal(Repair("drop-empty", culprit.index, number), fix, values[name])


def _are_positive(values: tuple[str, ...]) -> bool:
    """Redaction leaves only the sign of most numbers."""
    return not any(value == "0" or value.startswith("-") for value in values)


def _with_ones(culprit: Culprit, values: dict[str, NodeInput]) -> Iterator[Proposal]:
    """Ones suit a divisor, an index and a length, so they show which input is at fault."""
    if culprit.has_contents:
        return
    suspects = [
        (number, values[name])
        for number, name in enumerate(culprit.node.inputs)
        if name in values
        and values[name].element_type in _INTEGERS
        and set(values[name].offending_values) - {"1"}
    ]
    # Zeros and negative numbers first; and data comes before the inputs that steer a node.
    suspects.sort(key=lambda x: (_are_positive(x[1].offending_values), -x[0]))
    for number, value in suspects[:_MOST_VALUES_TRIED]:
        fix = Fix(f"correct the values of {shown(value.name)}; the trial set them all to 1")
        yield Proposal(Repair("ones", culprit.index, number, value.element_type), fix, value)
