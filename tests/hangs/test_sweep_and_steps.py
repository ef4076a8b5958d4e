"""ORT's settings as a cure, slow against stuck, and crashes that depend on the heap."""

import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.recipes.experiments import looping_model, slow_case
from ortdoctor.collect.provider_events import unless_starved
from ortdoctor.diagnose.registry import all_searches
from ortdoctor.diagnose.rounds import next_round
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.model import Feed, ModelFacts, ModelRun, Node, NodeInput
from ortdoctor.facts.snapshot.process import ChildRun, Crash, ProcessStacks, ThreadStack
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.runs import ProviderRun, Raised
from ortdoctor.facts.snapshot.target import CPU, Platform, TargetFacts

TARGET = TargetFacts("python", "python", Platform("linux"), cores=64, usable_cores=4)
CRASH = ProviderRun(CPU, "crash", ChildRun("crashed", "run", crash=Crash("SIGSEGV")), "run")
ERROR = ProviderRun(
    CPU, "error", ChildRun("finished", "run"), "run", raised=Raised("run", "E", "x")
)
SETTINGS = {
    "session.intra_op.allow_spinning": "0",
    "enable_mem_pattern": "false",
    "enable_cpu_mem_arena": "false",
    "session.disable_prepacking": "1",
    "graph_optimization_level": "none",
    "intra_op_num_threads": "1",
}


def works(seconds=1):
    return ProviderRun(CPU, "works", ChildRun("finished", "exit", seconds=seconds))


def timed_out(idle_seconds):
    stacks = ProcessStacks(1, idle_seconds=idle_seconds)
    return ProviderRun(CPU, "hang", ChildRun("timed-out", "run", seconds=100, stacks=stacks), "run")


def searched(snapshot, answer):
    while experiments := (wanted := next_round(snapshot, all_searches())).experiments:
        assert not wanted.gaps
        for provider, change in experiments:
            key = "model_run" if change.model else "run"
            trial = Trial(provider, change, **{key: answer(change)})
            snapshot = replace(snapshot, trials=(*snapshot.trials, trial))
    return diagnose(snapshot)


def canaries(failure, is_cured):
    snapshot = Snapshot(TARGET, runs=(failure,))
    return searched(snapshot, lambda change: works() if is_cured(change) else failure)


def model(failure, answer, **first):
    facts = ModelFacts("m.onnx", 1, "", "onnx", node_count=4000, runs=(ModelRun(failure, **first),))
    return searched(Snapshot(TARGET, runs=(works(),), model=facts), answer)


@given(st.sets(st.sampled_from(sorted(SETTINGS.items())), min_size=1, max_size=2))
def test_the_sweep_names_exactly_the_settings_that_are_needed(needed):
    report = canaries(CRASH, lambda change: needed <= change.options.items())
    (finding,) = report.findings
    assert (finding.code, finding.confidence) == ("default-setting-fails", "proven")
    assert finding.fixes[0].change.options == dict(needed)


def test_a_failure_that_no_setting_cures_costs_two_trials():
    report = canaries(CRASH, lambda change: False)
    assert ([f.code for f in report.findings], len(report.snapshot.trials)) == (
        ["unexplained-crash"],
        2,
    )


def test_a_crash_that_does_not_come_back_is_not_put_down_to_a_setting():
    assert [f.code for f in canaries(CRASH, lambda change: True).findings] == ["unexplained-crash"]


def test_a_hang_is_cured_with_all_cores_if_that_will_do_and_is_never_proof():
    report = canaries(timed_out(99), lambda change: "intra_op_num_threads" in change.options)
    (finding,) = report.findings
    assert (finding.confidence, finding.fixes[0].tried) == ("observed", "worked")
    assert finding.fixes[0].change.options == {"intra_op_num_threads": "4"}


@pytest.mark.parametrize(
    ("seconds", "code", "verdict"),
    [(90, "model-still-running", "unknown"), (2, "model-optimizer-fails", "fail")],
)
def test_a_pass_near_the_timeout_blames_no_optimiser(seconds, code, verdict):
    def answer(change):
        is_plain = change.options.get("graph_optimization_level") == "none"
        return ModelRun(works(seconds) if is_plain or change.model.stepwise else timed_out(0))

    report = model(timed_out(0), answer)
    assert [(f.code, f.confidence) for f in report.findings] == [(code, "observed")]
    assert report.verdict == verdict


def test_a_model_that_gets_through_its_nodes_is_slow_after_one_trial():
    step = ModelRun(timed_out(0), step=700, step_began=98, last_node=Node("Conv"))
    report = model(timed_out(0), lambda change: step)
    assert (report.verdict, len(report.snapshot.trials)) == ("unknown", 1)
    assert "700 of 4000 nodes" in report.findings[0].evidence[0]


def test_a_crash_that_no_other_trial_repeats_still_has_its_node():
    def answer(change):
        if change.model.stepwise:
            return ModelRun(CRASH, step=7, last_node=Node("Gather", "stray"))
        return ModelRun(works())

    (finding,) = model(CRASH, answer).findings
    assert (finding.code, "'stray'" in finding.summary) == ("model-node-fails", True)


@pytest.mark.parametrize(("named", "most_cuts"), [((2101,), 3), ((5, 3000), 17), ((), 13)])
def test_a_node_that_the_error_names_is_tried_first_and_not_believed(named, most_cuts):
    def answer(change):
        end = change.model.cut.end if change.model.cut else 4000
        last = Node("Add", f"n{end - 1}")
        return ModelRun(ERROR if end > 2101 else works(), last_node=last, named_nodes=named)

    report = model(ERROR, answer, named_nodes=named)
    assert "'n2101'" in report.findings[0].summary
    assert sum(bool(each.change.model.cut) for each in report.snapshot.trials) <= most_cuts


@pytest.mark.parametrize(
    ("state", "cpu_seconds", "status"),
    [("R", 0.3, "not-checked"), ("R", 9, "hang"), ("S", 0, "hang")],
)
def test_a_probe_that_was_starved_of_time_has_not_hung(state, cpu_seconds, status):
    stacks = ProcessStacks(1, None, (ThreadStack(1, "", state, None, cpu_seconds),), idle_seconds=0)
    run = ProviderRun(CPU, "hang", ChildRun("timed-out", stacks=stacks))
    assert unless_starved(run).status == status


@pytest.mark.parametrize(("offset", "faults"), [(999, False), (1200, True), (-(10**8), True)])
def test_a_fence_faults_on_any_stray_read(offset, faults):
    code = "import ctypes; from probes.fences import Fenced; "
    code += f"assert ctypes.string_at(Fenced(b'x' * 1000).address + {offset}, 1)[0] == 120"
    command = ["prlimit", "--core=0", sys.executable, "-c", code]
    assert subprocess.run(command).returncode == (-11 if faults else 0)


@pytest.mark.wheels
def test_a_stray_read_is_said_to_be_one(diagnosed):
    finding = diagnosed("model-reads-out-of-bounds").findings[0]
    assert "RotaryEmbedding node 'rotate'" in finding["summary"]
    assert any("out of bounds" in line for line in finding["evidence"])


@pytest.mark.wheels
def test_a_bug_of_one_release_gets_its_node_and_the_setting_that_avoids_it(diagnosed):
    finding = diagnosed("run-try-node-fails").finding("model-node-fails")
    assert "node 'norm'" in finding["summary"]
    assert "a bug of ORT 1.20.0" in finding["evidence"][-1]
    assert finding["fixes"][0]["change"]["options"] == {"session.disable_prepacking": "1"}


@pytest.mark.full
def test_a_real_slow_model_raises_no_error(doctor, tmp_path):
    outcome = doctor(slow_case(tmp_path, looping_model(10**7)), "--format=json")
    assert (outcome.exit_code, outcome.codes) == (3, ["model-still-running"])


@pytest.mark.parametrize(
    ("takes", "advice"),
    [
        (lambda n: n <= 500, "at most 500"),
        (lambda n: n in (1, 384), "384"),
        (lambda n: n % 64 == 0, "384"),
        (lambda n: n == 640, "640"),
    ],
)
def test_a_size_is_called_a_limit_only_if_smaller_ones_work_too(takes, advice):
    operands = (NodeInput("x", 1, (600,), from_inputs=("x",)), NodeInput("table", 1, (384,)))

    def answer(change):
        edit = change.model
        is_cleared = edit.cut and edit.cut.end < 9
        passes = is_cleared or takes((edit.sizes or {}).get("n", 600))
        return ModelRun(works() if passes else ERROR, last_node=Node("Add"), watched=operands)

    given = {"inputs_file": "x.npz", "feeds": (Feed("x", 1, (600,), ("n",)),)}
    facts = ModelFacts("m", 1, "", "onnx", node_count=9, dimensions={"n": 600}, **given)
    snapshot = Snapshot(TARGET, runs=(works(),), model=replace(facts, runs=(ModelRun(ERROR),)))
    (finding,) = searched(snapshot, answer).findings
    assert finding.fixes[0].summary.endswith(f"n is {advice}")


@pytest.mark.parametrize(("cuts_work", "confidence"), [(True, "observed"), (False, "suspected")])
def test_a_provider_that_refuses_cuts_in_its_own_way_is_not_bisected(cuts_work, confidence):
    provider = "OpenVINOExecutionProvider"
    refusal = replace(ERROR, provider=provider, stage="session")
    other = replace(refusal, raised=Raised("session", "E", "the graph is not acyclic"))

    def answer(change):
        if change.model.cut is None:
            return ModelRun(refusal, named_nodes=(2160,))
        passes = cuts_work and change.model.cut.end <= 2160
        return ModelRun(works() if passes else other, last_node=Node("Transpose", "named"))

    report = model(refusal, answer, named_nodes=(2160,))
    (finding,) = (each for each in report.findings if each.subject == "model")
    assert ("'named'" in finding.summary, finding.confidence) == (True, confidence)
    assert sum(bool(each.change.model.cut) for each in report.snapshot.trials) == 2
