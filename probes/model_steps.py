"""Runs a model one node at a time, each in a session of its own, and says which is under way.

The last one announced is where a crash or a hang was. Each node's inputs are fenced, so a stray
access faults there and then, wherever the heap happens to put things in a whole run.
"""

from __future__ import annotations

import time
from contextlib import ExitStack, closing
from typing import Mapping

from .backend import OPTIMIZE_NOTHING, Backend, SessionSpec, Tensor
from .events import emit, stage
from .fences import Fenced
from .model_cut import Graph

_PLAIN = {"graph_optimization_level": OPTIMIZE_NOTHING, "enable_cpu_mem_arena": False}


def run_steps(
    backend: Backend, spec: SessionSpec, graph: Graph, feeds: Mapping[str, Tensor]
) -> None:
    """Stops early, with no error, at a value that cannot be passed from one node to the next."""
    spec = spec._replace(options={**spec.options, **_PLAIN})
    steps = [graph.ancestry(index, index + 1) for index in range(len(graph.nodes))]
    last_use = {name: index for index, (_, needed) in enumerate(steps) for name in needed}
    values: dict[str, Tensor | None] = dict(feeds)
    weights = [name for name in last_use if name not in feeds and not graph.made_by([name])]
    if weights:
        values.update(backend.open(graph.before(0, weights), spec).run(feeds))
    emit("ready")
    started = time.monotonic()
    for index, (nodes, needed) in enumerate(steps):
        if not graph.makes_tensors(index):
            continue  # It runs with each node that uses it.
        given = {name: tensor for name in needed if (tensor := values.get(name))}
        if len(given) < len(needed):
            return
        seconds = round(time.monotonic() - started, 3)
        emit("facts", step=index, step_began=seconds, last_node=graph.describe_node(index))
        stage("session")
        session = backend.open(graph.fed(nodes, given), spec)
        stage("run")
        with ExitStack() as fences:
            fenced = {name: _fenced(tensor, fences) for name, tensor in given.items()}
            values.update(session.run(fenced))
            del session
        for name in [name for name in values if last_use.get(name, -1) <= index]:
            del values[name]
    emit("facts", step=None, last_node=None)


def _fenced(tensor: Tensor, fences: ExitStack) -> Tensor:
    if not (isinstance(tensor.data, bytes) and tensor.data):
        return tensor
    copy = fences.enter_context(closing(Fenced(tensor.data)))
    return tensor._replace(in_place=copy.buffer)
