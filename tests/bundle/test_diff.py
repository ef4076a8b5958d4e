import json
from dataclasses import replace

import pytest

from fixtures.cases import all_recipes
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.calls import ApiCall, Misuse
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.model import ModelFacts
from ortdoctor.facts.snapshot.ownership import (
    AbsentModule,
    Ownership,
    TouchedFault,
    UnresolvedSymbols,
)
from ortdoctor.facts.snapshot.program import ProgramError, ProgramFacts, TensorSpec
from ortdoctor.facts.snapshot.python import Distribution, FileFault
from ortdoctor.output.bundle.diff import compare
from ortdoctor.output.saved_reports import parse_snapshot
from tests.bundle.breaks import BREAKS, UNSEEN
from tests.bundle.samples import FORMAT_1, sample


def pairs():
    for good, copies in BREAKS.items():
        for bad, change in copies.items():
            heavy = all_recipes()[good].heavy or all_recipes()[bad].heavy
            marks = [pytest.mark.wheels, *([pytest.mark.full] if heavy else [])]
            yield pytest.param(good, bad, change, id=bad, marks=marks)


@pytest.mark.parametrize(("good", "bad", "change"), list(pairs()))
def test_the_breaking_change_comes_first(good, bad, change, diagnosed):
    before, after = (parse_snapshot(diagnosed(name).stdout.encode(), name) for name in (good, bad))
    alone = compare(diagnose(before), diagnose(after)).differences[0]
    assert f"{alone.area} {alone.name}".startswith(change)

    # Two machines also differ in ways that break nothing.
    python, other = before.python, Distribution("aaa-unrelated", "1.0", "")
    before = replace(
        before,
        python=python and replace(python, packages=(other, *python.packages)),
        environment={**before.environment, "LANG": "de_DE.UTF-8", "PATH": "/opt/tools/bin"},
    )
    assert compare(diagnose(before), diagnose(after)).differences[0] == alone


def test_every_broken_recipe_has_a_healthy_counterpart_or_a_reason():
    recipes = {name: each for name, each in all_recipes().items() if "windows" not in name}
    paired = [name for copies in BREAKS.values() for name in copies if name in recipes]
    assert sorted([*paired, *UNSEEN]) == [name for name, each in recipes.items() if each.cause]
    assert [name for name in BREAKS if all_recipes()[name].cause] == []


def save(folder, snapshot):
    (folder / "r.json").write_text(json.dumps(encode(diagnose(snapshot))))
    return "r.json"


def test_another_home_and_other_timings_are_no_difference(doctor, tmp_path):
    outcome = doctor("diff", FORMAT_1, save(tmp_path, sample("/home/ada", "more output")))
    assert (outcome.exit_code, "No difference" in outcome.stdout) == (0, True), str(outcome)


def test_a_difference_is_shown_as_text_and_exits_with_1(doctor, tmp_path):
    snapshot = sample()
    changed = replace(snapshot, environment={**snapshot.environment, "LANG": "\x1b[2J"})
    outcome = doctor("diff", FORMAT_1, save(tmp_path, changed))
    assert outcome.exit_code == 1
    assert r"variable LANG: C.UTF-8 -> \x1b[2J" in outcome.stdout
    assert doctor("diff", FORMAT_1, "r.json", "--format", "json").json["differences"] == [
        {"area": "variable", "name": "LANG", "good": "C.UTF-8", "bad": "\x1b[2J", "explains": None}
    ]


def test_what_was_not_collected_is_no_difference():
    comparison = compare(diagnose(sample()), diagnose(replace(sample(), environment=None)))
    assert (comparison.differences, comparison.not_compared) == ((), ("variable",))


def changes(good, bad):
    """Between two copies of the sample, each with those fields replaced."""
    reports = (diagnose(replace(sample(), **fields)) for fields in (good, bad))
    return {f"{each.area} {each.name}": each.bad for each in compare(*reports).differences}


def test_damage_is_a_difference_in_any_package_and_outside_of_one():
    numpy = Distribution("numpy", "2.0.0", "/site")
    faults = [FileFault(f"/site/numpy/{name}.py", "content") for name in "aabcd"]
    stray = TouchedFault("import", FileFault("/opt/libz.so.1", "content"), None, "cut short")
    ownership = Ownership(
        faults=(*(TouchedFault("import", fault, numpy) for fault in faults), stray),
        absent=(AbsentModule("import", "numpy.linalg", "/site/numpy", numpy),),
        unresolved=(UnresolvedSymbols("import", "/site/numpy/core.so", ("dgemm_",), 1),),
    )
    assert changes({}, {"ownership": ownership}) == {
        "file damaged in numpy": "a.py, b.py, c.py, ...",
        "file damaged libz.so.1": "cut short",
        "file module numpy.linalg": "missing",
        "library unresolved in core.so": "dgemm_",
    }
    assert changes({}, {"ownership": Ownership()}) == {}


def test_how_long_a_program_took_and_what_it_printed_are_no_difference():
    quick, slow = ProgramFacts(seconds=1.0), ProgramFacts(seconds=2.5, printed=("at 12:01",))
    assert changes({"program": quick}, {"program": slow}) == {}


def test_a_misuse_of_the_c_api_is_one_difference():
    misuse = Misuse(7, "used-after-release", "OrtSession", ApiCall("Run"))
    assert changes({"program": ProgramFacts()}, {"program": ProgramFacts(misuses=(misuse,))}) == {
        "program misuse of OrtSession": "used after release, at Run"
    }


def test_only_an_input_of_the_wrong_type_is_a_difference():
    declared = (TensorSpec("x", "float32"), TensorSpec("mask", "int64"))
    feed = (TensorSpec("x", "float64"), TensorSpec("mask", "int64"))
    failed = ProgramFacts(errors=(ProgramError(7, "run", "refused", feed=feed, declared=declared),))
    assert changes({"program": ProgramFacts()}, {"program": failed}) == {
        "program wrong type for input x": "float64 for float32"
    }


def test_a_model_that_was_read_only_where_the_program_failed_is_not_compared():
    good = replace(sample(), program=ProgramFacts(), model=None)
    bad = replace(good, model=ModelFacts("cut.onnx", 50, "0" * 64, "cut-short"))
    comparison = compare(diagnose(good), diagnose(bad))
    assert (comparison.differences, comparison.not_compared) == ((), ("model",))
