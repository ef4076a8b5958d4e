"""From the settings to the model's facts, before anything is run."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.collect.model.inputs import with_generated, with_given
from ortdoctor.collect.model.reading import check_file, external_data, read_model
from ortdoctor.collect.model.shrunk_files import check_destination
from ortdoctor.facts.settings import ModelSettings
from ortdoctor.facts.snapshot.model import ModelFacts
from ortdoctor.support.errors import InputError
from ortdoctor.support.words import listed


def _has_onnx() -> bool:
    """A folder of models that is called onnx can be imported too, but has no origin."""
    spec = importlib.util.find_spec("onnx")
    return spec is not None and spec.origin is not None


def describe_models(models: Sequence[ModelSettings]) -> list[ModelFacts]:
    """--dim sizes a dimension in each model that has it, and one of them must."""
    described = list(map(_describe_model, models))
    free = dict.fromkeys(name for facts in described for name in facts.dimensions)
    unknown = [name for name in models[0].dimensions if name not in free]
    if unknown and all(facts.format in ("onnx", "ort") for facts in described):
        if len(models) > 1:
            has = f"the free ones are {listed(free, 20)}" if free else "none has a free one"
            raise InputError(f"--dim {unknown[0]}: no model has such a dimension; {has}")
        has = f"its free ones are {listed(free, 20)}" if free else "it has none that is free"
        raise InputError(f"--dim {unknown[0]}: the model has no such dimension; {has}")
    return described


def _describe_model(settings: ModelSettings) -> ModelFacts:
    if settings.inputs:
        check_file("--inputs", settings.inputs)
        if settings.dimensions:
            raise InputError("--dim sizes generated inputs, so it does not go with --inputs")
    if settings.shrink:
        check_destination(settings.shrink, spare=external_data(settings.path))
    facts, inputs = read_model(settings.path)
    facts = replace(
        facts,
        inputs_file=settings.inputs and os.path.abspath(settings.inputs),
        rtol=settings.rtol,
        atol=settings.atol,
        session=settings.session,
        has_onnx=_has_onnx(),
        shrink_to=settings.shrink and os.path.abspath(settings.shrink),
    )
    if facts.format not in ("onnx", "ort"):
        return facts
    if settings.inputs:
        return with_given(facts, inputs, settings.inputs)
    return with_generated(facts, inputs, settings.dimensions)
