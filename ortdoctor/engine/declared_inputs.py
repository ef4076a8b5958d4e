"""Reads a model's inputs from its file, for a native run that ORT refused.

The Python watcher asks the session for them. The C API is only listened to, and never called.
"""

from __future__ import annotations

import re
from dataclasses import replace

from ortdoctor.facts.catalog.tensor_types import type_name
from ortdoctor.facts.snapshot.program import ProgramFacts, TensorSpec
from ortdoctor.support.errors import InputError

_ABOUT_INPUTS = re.compile(r"INVALID_ARGUMENT|Missing Input")
_MOST_MODELS = 3


def with_declared_inputs(program: ProgramFacts) -> ProgramFacts:
    by_model: dict[str, tuple[TensorSpec, ...] | None] = {}
    errors = list(program.errors)
    for index, error in enumerate(errors):
        model = None if error.session is None else program.sessions[error.session].model
        is_misused = any(each.error == error.text for each in program.misuses)
        if is_misused or not (model and program.process(error.pid).calls_watched):
            continue
        if error.feed is None or error.declared or not _ABOUT_INPUTS.search(error.text):
            continue
        if model not in by_model and len(by_model) < _MOST_MODELS:
            by_model[model] = _inputs_of(model)
        errors[index] = replace(error, declared=by_model.get(model))
    return replace(program, errors=tuple(errors))


def _inputs_of(model: str) -> tuple[TensorSpec, ...] | None:
    from ortdoctor.collect.model.reading import read_model

    try:
        facts, inputs = read_model(model)
    except (InputError, RuntimeError):
        return None
    if not inputs or facts.format not in ("onnx", "ort"):
        return None
    return tuple(
        TensorSpec(
            each.name,
            type_name(each.element_type),
            None if each.shape is None else tuple(map(str, each.shape)),
            each.is_optional,
        )
        for each in inputs
    )
