"""Has a probe read a model's file and its inputs' file, under the doctor's own interpreter."""

from __future__ import annotations

import os
import sys
from typing import Any, NamedTuple

from ortdoctor.collect.lost_evidence import lost_evidence
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.model import Feed, ModelFacts
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.children import Probe, run_probe

_SECONDS_TO_READ = 600  # enough to hash 2 GB on a slow network drive


class Declared(NamedTuple):
    name: str
    element_type: int  # 0 for what is not a tensor
    shape: tuple[int | str, ...] | None  # a free dimension is its name, which may be empty
    is_optional: bool

    def free_name(self, axis: int) -> str:
        """PaddlePaddle calls every free dimension "?"."""
        return str((self.shape or ())[axis]).strip("?") or f"{self.name}:{axis}"


def check_file(flag: str, path: str) -> None:
    """Before opening it, since a pipe would block and a child could not read it again."""
    if not os.path.exists(path):
        raise InputError(f"{flag} {path}: there is no such file")
    if not os.path.isfile(path):
        what = "a folder" if os.path.isdir(path) else "not a regular file"
        raise InputError(f"{flag} {path}: it is {what}")


def read_model(path: str) -> tuple[ModelFacts, list[Declared]]:
    check_file("--model", path)
    fields = _read("model", os.path.abspath(path), f"--model {path}")
    inputs = []
    for name, element_type, shape, is_optional in fields["inputs"]:
        known_shape = None if shape is None else tuple(shape)
        inputs.append(Declared(name, element_type, known_shape, is_optional))
    return decode(ModelFacts, fields), inputs


def read_arrays(path: str) -> list[Feed]:
    return [decode(Feed, array) for array in _read("arrays", path, f"--inputs {path}")]


def external_data(path: str) -> list[str]:
    """The paths at which a model has its weights; none if it is not a whole model."""
    if not os.path.isfile(path):
        return []
    return list(_read("external data", path, path))


def _read(question: str, path: str, title: str) -> Any:
    answer = ask_probe(question, path)
    if "refused" in answer:
        raise InputError(f"{title}: {answer['refused']}")
    return answer["value"]


def ask_probe(question: str, path: str) -> dict[str, Any]:
    probe = Probe(
        python=sys.executable,
        module="model_file",
        request={"question": question, "path": path},
        # PYTHONPATH is meant for the target, and may hide a standard module.
        environment={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        timeout=_SECONDS_TO_READ,
        flags=("-S",),
        trace=False,
    )
    child = run_probe(probe, Deadline())
    for event in child.events_named("answer"):
        return dict(event)
    if lost := lost_evidence(child):
        raise RuntimeError(lost)  # which says nothing about the file
    raised = [f"{event['type']}: {event['message']}" for event in child.events_named("raised")]
    why = child.start_error or "".join(raised) or child.ending
    return {"refused": f"the probe that reads it gave no answer ({why})"}
