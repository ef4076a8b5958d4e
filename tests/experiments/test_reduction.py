"""The search for what to leave out, on generated surroundings."""

from dataclasses import replace
from random import Random

import pytest

from ortdoctor.diagnose.reduction import Reducer, Result
from ortdoctor.diagnose.registry import all_searches
from ortdoctor.diagnose.rounds import cut_short, next_round
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.process import ChildRun, Crash
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.surroundings import Factor, Surroundings
from ortdoctor.facts.snapshot.target import CPU, Platform, TargetFacts

NAMES = tuple(f"V{number:03}" for number in range(100))
WORKS = ProviderRun(CPU, "works", ChildRun("finished", "exit", 0))
CRASHES = ProviderRun(CPU, "crash", ChildRun("crashed", "run", crash=Crash("SIGSEGV")), "run")
FAILING = Snapshot(
    TargetFacts("program", "app", Platform("linux")),
    environment={},
    runs=(CRASHES,),
    surroundings=Surroundings(variables=NAMES),
)


def searched(works, rounds=100, snapshot=FAILING):
    """The snapshot once the engine has made the trials. `works` is told what is left out."""
    for _ in range(rounds):
        for provider, change in next_round(snapshot, all_searches()).experiments:
            run = WORKS if works({*change.environment, *change.hidden_files}) else CRASHES
            snapshot = replace(
                snapshot, trials=(*snapshot.trials, Trial(provider, change, run=run))
            )
        if not next_round(snapshot, all_searches()).experiments:
            break
    return snapshot


def proven(snapshot):
    return [each.about for each in diagnose(snapshot).findings if each.confidence == "proven"]


@pytest.mark.parametrize("seed", range(200))
def test_the_culprits_are_found_beside_something_that_is_needed(seed):
    random = Random(seed)
    needed, *culprits = random.sample(NAMES, random.choice((2, 3, 4)))
    supplies = [needed] if len(culprits) > 1 or random.random() < 0.5 else []

    def without(items):
        if needed in items:
            return Result.OTHER
        return Result.WORKS if set(culprits) <= set(items) else Result.SAME

    assert sorted(Reducer(NAMES, without).culprits(supplies)) == sorted(culprits)


def test_an_import_is_not_blamed_because_its_own_file_was_hidden():
    def without(items):
        if "file" in items and "import" not in items:
            return Result.OTHER
        return Result.WORKS if "folder" in items else Result.SAME

    assert Reducer(["file", "other", "folder", "import"], without).culprits() == ["folder"]


def test_what_is_needed_is_not_blamed_for_a_failure_that_stays():
    reducer = Reducer(NAMES, lambda items: Result.OTHER if "V040" in items else Result.SAME)
    assert reducer.culprits() == []


@pytest.mark.parametrize("culprit", ["V000", "V037", "V099"])
def test_one_among_a_hundred_takes_few_trials(culprit):
    snapshot = searched(lambda unset: culprit in unset)
    assert proven(snapshot) == [(culprit,)]
    assert len(snapshot.trials) <= 15


def test_each_of_two_culprits_has_a_finding():
    assert proven(searched(lambda unset: {"V003", "V071"} <= unset)) == [("V003",), ("V071",)]


def test_two_that_do_harm_only_together_share_a_finding():
    assert proven(searched(lambda unset: bool({"V003", "V071"} & unset))) == [("V071", "V003")]


def test_a_variable_that_a_start_up_file_objects_to_takes_few_trials():
    startup = Factor("startup", "/site-packages/check.pth")
    snapshot = replace(FAILING, surroundings=Surroundings(NAMES, (startup,)))
    snapshot = searched(lambda gone: bool({"V071", startup.name} & gone), snapshot=snapshot)
    (finding,) = diagnose(snapshot).findings
    assert finding.about == ("V071", startup.name)
    assert (finding.fixes[0].command, finding.fixes[0].tried) == ("unset V071", "worked")
    assert len([trial for trial in snapshot.trials if not trial.change.options]) <= 17


def test_a_failure_that_does_not_come_again_proves_nothing():
    snapshot = searched(lambda unset: True)
    assert proven(snapshot) == []
    assert any("not fail every time" in gap.why for gap in diagnose(snapshot).not_checked)


def test_a_crash_that_any_shift_of_memory_hides_is_not_put_down_to_a_variable():
    assert proven(searched(lambda changed: bool({"V037", "ORTDOCTOR_PADDING"} & changed))) == []


def test_a_failure_that_stays_costs_one_trial_and_says_so():
    snapshot = searched(lambda unset: False)
    assert len([trial for trial in snapshot.trials if trial.change.environment]) == 1
    assert any("all 100" in line for line in diagnose(snapshot).findings[0].evidence)


def test_a_gpu_that_a_scheduler_withholds_is_never_taken():
    snapshot = replace(FAILING, surroundings=Surroundings(("CUDA_VISIBLE_DEVICES", "OTHER")))
    trials = searched(lambda unset: False, snapshot=snapshot).trials
    assert {name for trial in trials for name in trial.change.environment} == {"OTHER"}


def test_a_search_that_is_cut_short_says_how_far_it_got():
    snapshot = searched(lambda unset: "V037" in unset, rounds=3)
    assert "trial 4: 25 suspected" in next_round(snapshot, all_searches()).progress
    whys = [gap.why for gap in cut_short(snapshot, all_searches())]
    assert any("V025, V026, V027 and 22 more" in why for why in whys)
    assert proven(snapshot) == []
