"""The scorecard must be able to fail, in each of the ways that it claims to check."""

import dataclasses
import subprocess
import sys

import pytest

from fixtures.cases import NOTHING, Recipe, all_recipes
from fixtures.doctor import checkout
from maintenance import scoring
from maintenance.fix_sites import every_site
from maintenance.scorecard import remarks, shortfalls, table
from maintenance.scoring import Attempt, Score


def scored(
    cause, *codes, group="Python", also=(), attempts=(), planted=NOTHING, own_code=False, **fields
):
    recipe = Recipe("case", "", None, cause, also, 1, False, group == "stand-in", planted, own_code)
    fields = {"about": [], **fields}
    findings = [{"code": c, "severity": "error", "confidence": "observed", **fields} for c in codes]
    return Score(recipe, group, findings, attempts)


HIT, MISS, HEALTHY = scored("a", "a"), scored("a", "b", "a"), scored(None)
ENOUGH = [HIT] * 60 + [HEALTHY] * 15


def test_three_misses_in_sixty_pass_and_four_do_not():
    assert shortfalls([MISS] * 3 + ENOUGH[3:], whole=True) == []
    assert len(shortfalls([MISS] * 4 + ENOUGH[4:], whole=True)) == 1


def test_the_stand_in_lifts_neither_the_rate_nor_the_count():
    stand_ins = [scored("a", "a", group="stand-in")] * 100
    assert len(shortfalls([MISS, HIT, *stand_ins], whole=False)) == 1
    assert len(shortfalls([*ENOUGH[1:], *stand_ins], whole=True)) == 1


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (scored(None, "a", severity="warning"), "alarm"),
        (scored("a", "a", "b", confidence="proven"), "proven"),
        (scored("a", "a", attempts=[Attempt("a", "", False, False, False)]), "does not cure"),
        (dataclasses.replace(HEALTHY, failure="a traceback"), "no report"),
    ],
)
def test_one_such_case_misses_the_bar(case, reason):
    (missed,) = shortfalls([*ENOUGH, case], whole=True)
    assert reason in missed


def test_a_note_and_a_second_planted_fault_are_no_mistakes():
    note = scored(None, "a", severity="note")
    both = scored("a", "a", "b", also=["b"], confidence="proven")
    assert shortfalls([*ENOUGH, note, both], whole=True) == []


def test_admitting_ignorance_is_not_naming_the_cause():
    rows = list(table([scored("hang", "hang"), scored("a", "unexplained-error"), HIT]))
    assert rows[2].startswith("| Python | 1 of 2 | 2 of 3 |")


@pytest.mark.parametrize(
    ("planted", "about", "is_hit"),
    [
        (("old/libz.so.1", "LD_LIBRARY_PATH"), ["/opt/old/libz.so.1", "LD_LIBRARY_PATH"], True),
        (("old/libz.so.1", "LD_LIBRARY_PATH"), ["/opt/old/libz.so.1"], False),
        (("old/libz.so.1",), ["/usr/lib/libz.so.1"], False),
        (("old/libz.so.1",), ["/opt/bold/libz.so.1"], False),
        (("bin/msvcp*.dll",), [r"C:\Qt\bin\MSVCP140.dll"], True),
        (("onnxruntime",), ["onnxruntime-gpu"], False),
        (("numpy",), [], False),
        (NOTHING, ["numpy"], False),
        (None, [], False),
    ],
)
def test_the_right_code_about_the_wrong_thing_is_a_miss(planted, about, is_hit):
    case = scored("a", "a", planted=planted, about=about)
    assert (case.hit, not list(remarks(case))) == (is_hit, is_hit)


def test_a_crash_in_the_application_is_never_a_hit():
    misuse = scored("crash-in-application", "crash-in-application")
    own = scored("crash-in-application", "crash-in-application", own_code=True)
    assert list(table([misuse, own, HIT]))[2].startswith("| Python | 1 of 2 | 2 of 3 |")
    assert [len(list(remarks(case))) for case in (misuse, own)] == [1, 0]


def test_a_second_fault_with_the_same_code_needs_its_own_finding():
    assert scored("a", "a", also=["a"]).unreported == ["a"]
    assert scored("a", "a", "a", also=["a"]).unreported == []


@pytest.mark.parametrize(
    ("before", "after", "is_left"),
    [
        (["/a/libx.so", "LD_LIBRARY_PATH"], ["/b/liby.so", "LD_LIBRARY_PATH"], False),
        (["libx.so", "liby.so"], ["liby.so", "libz.so"], True),
        ([], ["libx.so"], True),
    ],
)
def test_a_fix_cures_only_if_nothing_of_its_finding_is_left(before, after, is_left):
    finding = {"code": "a", "provider": None, "about": before}
    assert scoring.is_left(finding, [{**finding, "about": after}]) == is_left


def test_every_broken_recipe_says_what_it_plants():
    script = (
        "from fixtures.scorecard import every_recipe;"
        "print(*(x.name for x in every_recipe().values() if x.cause and x.about is None))"
    )
    silent = subprocess.check_output([sys.executable, "-c", script], cwd=checkout(), text=True)
    assert silent.split() == [], "give each about=..., or about=NOTHING"


def test_the_scorecards_cases_stay_out_of_the_suite():
    script = (
        "from fixtures import cases, scorecard; every = scorecard.every_recipe();"
        "cases.all_recipes.cache_clear(); print(*set(every) - set(cases.all_recipes()))"
    )
    extra = subprocess.check_output([sys.executable, "-c", script], cwd=checkout(), text=True)
    assert "app-rembg" in extra.split()


@pytest.mark.wheels
def test_a_printed_fix_is_really_run(monkeypatch):
    recipe = all_recipes()["module-on-pythonpath"]
    result = scoring.score(recipe)
    assert result.hit and result.proven and not result.wrongly_proven
    assert [attempt.left_healthy for attempt in result.attempts] == [True]
    assert [path for path, _ in result.sites & every_site()] == ["python/packages.py"]

    monkeypatch.setattr(scoring, "after_fix", lambda case, command: case)
    assert scoring.score(recipe).wrongly_proven == ["package-shadowed"]


@pytest.mark.wheels
def test_a_chain_with_one_code_twice_is_run_in_its_order():
    result = scoring.score(all_recipes()["two-folders-shadow"])
    assert result.hit and not (result.unreported or result.wrongly_proven)
    outcomes = [(attempt.cured, attempt.left_healthy) for attempt in result.attempts]
    assert outcomes == [(True, False), (True, False), (True, True), (True, True)]
