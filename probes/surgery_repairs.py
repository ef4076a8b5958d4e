"""Edits of one node that may avoid its failure. `rules/model/repairs.py` words them."""

from __future__ import annotations

from typing import Any, Sequence

from onnx import NodeProto, helper


def constant(name: str, element_type: int, value: int | list[int]) -> NodeProto:
    shape, values = ([len(value)], value) if isinstance(value, list) else ([], [value])
    tensor = helper.make_tensor(name, element_type, shape, values)
    return helper.make_node("Constant", [], [name], value=tensor)


def repair_node(owner: Any, node: NodeProto, kind: str, number: int, element_type: int) -> None:
    """`owner` is the graph or function that holds the node; `number` is one of its inputs."""
    fresh = f"repair {node.doc_string}"
    if kind == "name-outputs":
        node.output[:] = [name or f"{fresh} {index}" for index, name in enumerate(node.output)]
    elif kind == "drop-trailing":
        while not node.input[-1]:
            del node.input[-1]
    elif kind == "drop-empty":
        if node.op_type == "ConcatFromSequence":
            node = next(other for other in owner.node if node.input[0] in other.output)
        del node.input[number]
    elif kind == "zero-point":
        node.input[number] = fresh
        _insert_before(owner, node, [constant(fresh, element_type, 0)])
    else:
        one, shape = fresh + " one", fresh + " shape"
        added = [
            constant(one, element_type, 1),
            helper.make_node("Shape", [node.input[number]], [shape]),
            helper.make_node("Expand", [one, shape], [fresh]),
        ]
        node.input[number] = fresh
        _insert_before(owner, node, added)


def _insert_before(owner: Any, node: NodeProto, added: Sequence[NodeProto]) -> None:
    place = [each.doc_string for each in owner.node].index(node.doc_string)
    for each in reversed(added):
        owner.node.insert(place, each)
