"""Verdicts, trials and near misses, on real snapshots with one fact altered."""

from dataclasses import fields, replace

import pytest

from fixtures.cases import all_recipes
from ortdoctor.diagnose import weighing as findings
from ortdoctor.diagnose.rules.base import Rule
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.python import FileFault
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU

pytestmark = pytest.mark.wheels


def codes(snapshot):
    return [(finding.code, finding.severity) for finding in diagnose(snapshot).findings]


def with_request(snapshot, **changes):
    return replace(snapshot, request=replace(snapshot.request, **changes))


def with_trial_run(snapshot, **changes):
    trials = (replace(trial, run=replace(trial.run, **changes)) for trial in snapshot.trials)
    return replace(snapshot, trials=tuple(trials))


@pytest.mark.parametrize("name", ["cpu-1.32", "openvino"])
def test_a_fact_that_was_not_collected_invents_no_fault(snapshot_of, name):
    snapshot = snapshot_of(name)
    optional = [field.name for field in fields(Snapshot) if field.default is None]
    assert len(optional) > 5
    for field in optional:
        report = diagnose(replace(snapshot, **{field: None}))
        assert (field, report.verdict, report.findings) == (field, "pass", ())


def test_no_run_is_never_a_pass(snapshot_of):
    assert diagnose(replace(snapshot_of("cpu-1.32"), runs=())).verdict == "unknown"


def test_a_rule_that_raises_costs_the_pass_but_not_the_other_findings(snapshot_of, monkeypatch):
    rules = (Rule(lambda snapshot: 1 / 0), *findings.all_rules())
    monkeypatch.setattr(findings, "all_rules", lambda: rules)
    report = diagnose(snapshot_of("cpu-1.32"))
    assert report.verdict == "unknown"
    assert "ZeroDivisionError" in report.not_checked[0].why
    assert codes(snapshot_of("numpy2-1.17")) == [("numpy-mismatch", "error")]


def test_a_waived_error_is_listed_and_its_failed_provider_still_fails(snapshot_of):
    report = diagnose(with_request(snapshot_of("numpy2-1.17"), ignore=("numpy-mismatch",)))
    assert [finding.waived for finding in report.findings] == [True]
    assert report.verdict == "fail"


def test_a_waived_prediction_passes(snapshot_of):
    static = with_request(replace(snapshot_of("numpy2-1.17"), runs=()), scope="static")
    assert diagnose(static).verdict == "fail"
    assert diagnose(with_request(static, ignore=("numpy-mismatch",))).verdict == "pass"


def test_only_a_trial_proves(snapshot_of):
    snapshot = snapshot_of("module-on-pythonpath")
    (finding,) = diagnose(snapshot).findings
    assert (finding.confidence, finding.fixes[0].tried) == ("proven", "worked")
    for without in (replace(snapshot, trials=()), with_trial_run(snapshot, status="not-checked")):
        (finding,) = diagnose(without).findings
        assert finding.confidence == "observed"
        assert {fix.tried for fix in finding.fixes} == {None}


def test_a_fix_under_which_the_fault_remains_has_failed(snapshot_of):
    snapshot = snapshot_of("module-on-pythonpath")
    unchanged = tuple(replace(trial, run=snapshot.run_of(CPU)) for trial in snapshot.trials)
    (finding,) = diagnose(replace(snapshot, trials=unchanged)).findings
    assert finding.confidence == "observed"
    assert finding.fixes[-1].tried == "failed"


def test_no_trials_makes_none(doctor):
    outcome = doctor(all_recipes()["module-on-pythonpath"].build(), "--no-trials", "--format=json")
    assert outcome.json["snapshot"]["trials"] == []
    assert outcome.findings[0]["confidence"] == "observed"


def test_an_old_ort_that_works_with_numpy_2_is_not_blamed(snapshot_of):
    working = snapshot_of("cpu-1.17")
    packages = snapshot_of("numpy2-1.17").python.packages
    assert codes(replace(working, python=replace(working.python, packages=packages))) == []


@pytest.mark.parametrize(
    ("path", "problem"), [("transformers/optimizer.py", "missing"), ("capi/{extension}", "size")]
)
def test_pruned_or_stripped_files_only_warn(snapshot_of, path, problem):
    snapshot = snapshot_of("cpu-1.32")
    (ort,) = snapshot.python.ort
    name = path.format(extension=snapshot.runtime.binary.rpartition("/")[2])
    fault = FileFault(f"{ort.distribution.location}/onnxruntime/{name}", problem, 9, 8)
    altered = replace(
        snapshot, python=replace(snapshot.python, ort=(replace(ort, faults=(fault,)),))
    )
    assert codes(altered) == [("files-damaged", "warning")]
    static = with_request(replace(altered, runs=()), scope="static")
    assert codes(static) == [("files-damaged", "warning")]


def test_the_shell_rule_needs_every_one_of_its_facts(snapshot_of):
    real = snapshot_of("cpu-1.32")
    target = replace(real.target, has_shell=False, has_machine_id=False)
    runtime = replace(real.runtime, version="1.29.0")
    doomed = with_request(
        replace(real, target=target, runtime=runtime, runs=(), environment={}), scope="static"
    )
    assert codes(doomed) == [("shell-missing", "error")]
    for near_miss in (
        replace(doomed, target=replace(target, has_shell=True)),
        replace(doomed, target=replace(target, has_machine_id=True)),
        replace(doomed, runtime=replace(runtime, version="1.30.0")),
        replace(doomed, environment={"ORT_DISABLE_TELEMETRY": "1"}),
        replace(doomed, environment=None),
    ):
        assert codes(near_miss) == []


def test_an_illegal_instruction_outside_numpy_is_not_put_down_to_the_processor(snapshot_of):
    snapshot = snapshot_of("allocator-crashes")
    run = snapshot.run_of(CPU)
    child = replace(run.child, crash=replace(run.child.crash, signal="SIGILL"))
    altered = replace(snapshot, runs=(replace(run, child=child),), trials=())
    assert codes(altered) == [("unexplained-crash", "error")]
