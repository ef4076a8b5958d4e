"""How the searches take turns."""

from dataclasses import replace

from ortdoctor.diagnose.registry import all_searches
from ortdoctor.diagnose.rounds import next_round
from ortdoctor.diagnose.search import Experiment, Order, Untried, search
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.target import CPU, Platform, Request, TargetFacts

EMPTY = Snapshot(TargetFacts("program", "app", Platform("linux")), Request(scope="static"))
A, B, C = (Experiment(CPU, Change(environment={name: "1"})) for name in "ABC")


def declared(wanted, order=Order.FIXES, side_by_side=True):
    return search(order=order, progress=lambda _, e: str(e), side_by_side=side_by_side)(wanted)


def rounds(*searches):
    snapshot, made = EMPTY, []
    while experiments := next_round(snapshot, searches).experiments:
        made.append(experiments)
        snapshot = replace(snapshot, trials=(*snapshot.trials, *(Trial(*e) for e in experiments)))
    return made


def test_the_searches_are_found_in_their_order():
    known = ["options_left_out", "untried_fixes", "why_the_model_fails"]
    names = [each.wanted.__name__ for each in all_searches()]
    assert [name for name in names if name in known] == known


def test_equals_share_a_round_and_a_later_search_waits():
    later = declared(lambda _: [C], Order.MODEL)
    assert rounds(declared(lambda _: [A]), declared(lambda _: [B, A]), later) == [[A, B], [C]]


def test_a_trial_that_must_run_alone_does():
    alone, other = declared(lambda _: [A, B], side_by_side=False), declared(lambda _: [C])
    assert rounds(alone, other) == [[A], [B], [C]]
    assert rounds(other, alone) == [[C], [A], [B]]


def test_plain_code_is_replayed_up_to_its_first_missing_trial():
    def stepwise(snapshot):
        for experiment in (A, B):
            if snapshot.trial_of(*experiment) is None:
                raise Untried(*experiment)
        return []

    assert rounds(declared(stepwise)) == [[A], [B]]


def test_a_faulty_search_costs_the_pass_but_not_the_others():
    def faulty(snapshot):
        yield A
        raise KeyError("x")

    result = next_round(EMPTY, [declared(faulty), declared(lambda _: [B])])
    assert (result.experiments, result.progress) == ([B], str(B))
    (gap,) = result.gaps
    assert (gap.what, gap.required) == ("the search faulty", True)
    assert gap in diagnose(EMPTY.with_gap(gap)).not_checked
