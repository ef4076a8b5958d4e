"""Where a session's time goes, by ORT's own profiler."""

from __future__ import annotations

import gc
import json
import math
import os
from collections import Counter
from typing import Any, Mapping, Sequence

from .backend import CPU, Backend, SessionSpec, Tensor

_RUNS = 4  # the first is left out
_COPIES = ("MemcpyToHost", "MemcpyFromHost")
_HOLD_OTHER_NODES = ("If", "Loop", "Scan")  # their time is that of the nodes inside them
_LONGEST_SHAPE = 8

Event = Mapping[str, Any]


def profile(
    backend: Backend, model: str, spec: SessionSpec, feeds: Mapping[str, Tensor], folder: str
) -> dict[str, Any]:
    profiled = spec._replace(profile_prefix=os.path.join(folder, "profile"))
    run = backend.open(model, profiled).repeatable(feeds)
    for _ in range(_RUNS):
        run()
    del run
    gc.collect()  # ORT writes the file when the session is released
    with open(os.path.join(folder, os.listdir(folder)[0]), "rb") as stream:
        return summary(json.loads(stream.read().decode(errors="replace")))


def summary(events: Sequence[Event]) -> dict[str, Any]:
    """The fields of `snapshot.timing.Profile`."""
    starts = sorted(event["ts"] for event in events if event["name"] == "model_run")
    nodes = [
        event
        for event in sorted(events, key=lambda event: event["ts"])
        if event["name"].endswith("_kernel_time")
        and event["args"]["op_name"] not in _HOLD_OTHER_NODES
    ]
    steady = [node for node in nodes if node["ts"] >= starts[min(1, len(starts) - 1)]]
    total = sum(node["dur"] for node in steady) or 1
    on_cpu = sum(node["dur"] for node in steady if node["args"]["provider"] == CPU)
    copying = sum(node["dur"] for node in steady if node["args"]["op_name"] in _COPIES)
    parts, splitters = _splits([node for node in nodes if node["ts"] >= starts[-1]])
    return {
        "cpu_share": on_cpu / total,
        "copy_share": copying / total,
        "parts": parts,
        "splitters": dict(Counter(splitters).most_common(10)),
    }


def _splits(nodes: Sequence[Event]) -> tuple[int, list[str]]:
    """The provider's stretches of one run, and the operators that the CPU ran between them."""
    is_fused = _is_compiled(nodes)
    parts = 0
    splitters: list[str] = []
    between: list[str] = []
    for node in nodes:
        operator = node["args"]["op_name"]
        if operator in _COPIES:
            continue
        if node["args"]["provider"] != CPU:
            if parts and between:
                splitters += between
            if between or not parts:
                parts += 1
            between = []
        elif is_fused or not _only_computes_shapes(node):
            between.append(operator)
    return parts, splitters


def _only_computes_shapes(node: Event) -> bool:
    """ORT keeps such nodes on the CPU on purpose, and they do not hold a GPU up."""
    outputs = [pair for each in node["args"].get("output_type_shape", ()) for pair in each.items()]
    return bool(outputs) and all(
        kind in ("int64", "bool") and math.prod(shape) <= _LONGEST_SHAPE for kind, shape in outputs
    )


def _is_compiled(nodes: Sequence[Event]) -> bool:
    """Whether the provider fuses whole stretches, between which any node is a split."""
    return any(node["name"].startswith(node["args"]["provider"]) for node in nodes)
