import json
from dataclasses import replace

import pytest

from fixtures.cases import all_recipes
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.python import Distribution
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
