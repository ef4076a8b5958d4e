"""The searches and comparisons, as pure logic."""

import math
import struct
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.models import save
from ortdoctor.collect.model.reading import read_model
from ortdoctor.diagnose.rules.model.phrases import complaint
from ortdoctor.diagnose.rules.model.search import blames
from ortdoctor.diagnose.search import smallest_set
from ortdoctor.facts.snapshot.model import ModelFacts, ModelRun, Node
from ortdoctor.facts.snapshot.process import ChildRun, Crash
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.runs import ProviderRun, Raised
from ortdoctor.facts.snapshot.target import CPU, Platform, TargetFacts
from probes.backend import FLOAT, Tensor
from probes.tensors import TYPES, difference, elements, generated, offending_values

CRASH = ProviderRun(CPU, "crash", ChildRun("crashed", crash=Crash("SIGSEGV")), "run")
HANG = ProviderRun(CPU, "hang", ChildRun("timed-out", seconds=100), "run")


def passing(seconds=1):
    return ProviderRun(CPU, "works", ChildRun("finished", seconds=seconds))


def searched(failure, outcome_of):
    """The end of a search of 100 nodes, where `outcome_of(nodes, attempt)` answers each trial."""
    model = ModelFacts("m.onnx", 1, "", "onnx", node_count=100, runs=(ModelRun(failure),))
    snapshot = Snapshot(TargetFacts("python", "python", Platform("linux")), model=model)
    while (blame := next(blames(snapshot))).wanted:
        edit = blame.wanted.change.model
        nodes = edit.cut.end if edit.cut else 100
        run = ModelRun(outcome_of(nodes, edit.attempt), last_node=Node("Add"))
        trial = Trial(CPU, blame.wanted.change, model_run=run)
        snapshot = replace(snapshot, trials=(*snapshot.trials, trial))
    return blame


@pytest.mark.parametrize("failing_attempts", [{3}, {2, 5}, {1}])
def test_a_chance_pass_does_not_mislead(failing_attempts):
    blame = searched(
        CRASH, lambda nodes, n: CRASH if nodes > 41 and n in failing_attempts else passing()
    )
    assert (blame.is_flaky, blame.level, blame.culprit.index) == (True, None, 41)


def test_a_stuck_node_is_named_but_a_slow_model_has_none():
    assert searched(HANG, lambda nodes, _: HANG if nodes > 41 else passing()).culprit.index == 41
    assert searched(HANG, lambda n, _: HANG if n * 2 > 100 else passing(n * 2)).culprit is None


def test_no_node_is_named_if_the_graph_fails_without_any():
    assert searched(CRASH, lambda nodes, _: CRASH).culprit is None


@given(st.sets(st.integers(0, 79), min_size=1, max_size=5))
def test_the_smallest_set_is_exactly_what_is_needed(needed):
    assert smallest_set(range(80), lambda some: needed <= set(some)) == sorted(needed)


def floats(*values):
    return Tensor(FLOAT, (len(values),), struct.pack(f"<{len(values)}f", *values))


@pytest.mark.parametrize(
    ("got", "expected", "tolerance", "largest", "beyond"),
    [
        (floats(100, 0.5), floats(100, 0), (None, None), 0.5, 0),
        (floats(1, 0.5), floats(1, 0), (None, None), 0.5, 1),
        (floats(100, 0.5), floats(100, 0), (None, 0.25), 0.5, 1),
        (floats(1, 0.05), floats(1, 0), (None, None, True), pytest.approx(0.05), 0),
        (floats(1, 0.5), floats(1, 0), (None, None, True), 0.5, 1),
        (floats(3), floats(2), (0.5, 0), 1, 0),
        (floats(math.nan, math.inf, 1), floats(math.nan, math.inf, 2), (0, 0), 1, 1),
        (floats(math.nan), floats(1), (None, None), None, 1),
        (floats(1), floats(1, 1), (None, None), None, 2),
    ],
)
def test_differences(got, expected, tolerance, largest, beyond):
    found = difference(got, expected, *tolerance)
    assert (found["largest"], found["beyond"]) == (largest, beyond)


@pytest.mark.parametrize("element_type", TYPES)
def test_generated_values_are_seeded_and_never_zero(element_type):
    tensor = generated("x", element_type, (3, 5000))
    assert tensor == generated("x", element_type, (3, 5000))
    assert sum(map(bool, elements(tensor))) == 15000


def test_bulk_values_are_not_kept():
    numbers = Tensor(7, (100,), struct.pack("<100q", *range(-3, 97)))
    assert offending_values(numbers) == ["-3", "0", "96"]
    assert offending_values(floats(0.5, math.nan)) == ["nan"]


def test_a_model_is_known_to_be_quantised_by_its_operators(tmp_path):
    models = (save(tmp_path, name, name) for name in ("convinteger_empty_zero_point", "healthy"))
    assert [read_model(str(path))[0].is_quantized for path in models] == [True, False]


def test_an_error_of_several_lines_is_quoted_to_its_end():
    message = "Exception while loading\nException from plugin.cpp\nIt has a dynamic rank\n\n"
    child = ChildRun("exited", stderr=f"[E:onnxruntime] {message}")
    run = ProviderRun("X", "error", child, raised=Raised("session", "Fail", message))
    assert complaint(run)[-1] == "it said: It has a dynamic rank"
