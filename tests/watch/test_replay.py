"""What a probe repeats of a watched program, and what stays private meanwhile."""

import json
import os

import pytest

from fixtures.models import ONE_BLAS_THREAD, ort_venv, parse, save
from fixtures.recipes.programs import program
from fixtures.recipes.replays import POSITIONS, PRIVATE_NUMBER
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

COUNTS_ITS_STARTS = 'open("starts", "a").write("x")\n'


def watched(folder, body, *options, venv=None, **variables):
    case = program(folder, body, venv, env={**ONE_BLAS_THREAD, **variables})
    return diagnose_case(case, *options, folder=folder)


def same_offline(outcome, doctor, folder):
    (folder / "saved.json").write_text(outcome.stdout)
    return doctor("report", "saved.json", "--format=json").findings == outcome.findings


def test_the_size_that_a_node_cannot_take_is_named(diagnosed, doctor, tmp_path):
    outcome = diagnosed("run-input-too-long")
    (finding,) = outcome.findings
    assert "Add node 'place' cannot take inputs with length=11" in finding["summary"]
    assert "length is at most 6" in finding["fixes"][0]["summary"]
    assert same_offline(outcome, doctor, tmp_path)


def test_a_crash_is_replayed_from_bytes_on_its_feed_whose_values_are_not_stored(diagnosed):
    outcome = diagnosed("run-bytes-stray-read")
    assert "node 'rotate'" in outcome.findings[0]["summary"]
    assert str(PRIVATE_NUMBER) not in outcome.stdout
    model = outcome.json["snapshot"]["model"]
    assert (model["path"], model["inputs_file"]) == ("(given as bytes)", "the program's own feed")


@pytest.mark.full
def test_one_bad_request_is_a_warning_and_the_program_runs_once(tmp_path):
    (tmp_path / "tmp").mkdir()
    body = f"""{COUNTS_ITS_STARTS}
import shutil, tempfile
with tempfile.TemporaryDirectory() as folder:
    path = shutil.copy({str(save(tmp_path, parse(POSITIONS)))!r}, folder)
    model = onnxruntime.InferenceSession(path)
    for length in 2, 9, 3:
        try:
            model.run(None, {{"x": [[0.5] * length]}})
        except Exception:
            pass
"""
    outcome = watched(tmp_path, body, TMPDIR=tmp_path / "tmp")
    (finding,) = outcome.findings
    assert (finding["severity"], outcome.json["verdict"]) == ("warning", "pass")
    assert "length=9" in finding["summary"]
    assert (tmp_path / "starts").read_text() == "x"
    assert os.listdir(tmp_path / "tmp") == []


@pytest.mark.full
def test_the_module_the_library_and_the_other_order_are_named(diagnosed, doctor, tmp_path):
    outcome = diagnosed("run-import-order")
    (finding,) = outcome.findings
    assert "harmless" not in json.dumps(finding)
    assert [(fix["summary"], fix["tried"]) for fix in finding["fixes"]] == [
        ("import onnxruntime before fastmath", "worked"),
        ("load ORT's libstdc++.so.6 first", "worked"),
    ]
    assert same_offline(outcome, doctor, tmp_path)


@pytest.mark.full
def test_a_secret_variable_is_named_without_its_value(diagnosed, doctor, tmp_path):
    outcome = diagnosed("run-again-without-a-variable")
    assert outcome.findings[0]["confidence"] == "proven"
    assert "hunter2" not in outcome.stdout
    assert same_offline(outcome, doctor, tmp_path)


@pytest.mark.full
def test_a_setting_is_tried_on_the_program_itself_where_no_probe_can_load_its_model(tmp_path):
    (tmp_path / "tmp").mkdir()
    body = f"""
        import shutil
        path = shutil.copy({str(save(tmp_path, "cse_string_attribute"))!r}, "m")
        try:
            onnxruntime.InferenceSession(path)
        finally:
            os.remove(path)
    """
    outcome = watched(tmp_path, body, "--rerun", venv=ort_venv("1.25.1"), TMPDIR=tmp_path / "tmp")
    (finding,) = outcome.findings
    assert finding["code"] == "default-setting-fails"
    assert finding["about"] == ["graph_optimization_level"]
    assert outcome.stderr.count("Traceback") == 1


def test_a_program_that_works_is_not_started_again(tmp_path):
    outcome = watched(tmp_path, COUNTS_ITS_STARTS + "session().run(None, {'x': X})", "--rerun")
    assert (outcome.json["verdict"], (tmp_path / "starts").read_text()) == ("pass", "x")


@pytest.mark.full
def test_to_skip_the_work_is_no_cure(tmp_path):
    body = """
        if "APP_DOES_WORK" in os.environ:
            kept = session()
            onnxruntime.OrtValue.ortvalue_from_numpy(X, "no-such-device")
    """
    assert watched(tmp_path, body, "--rerun", APP_DOES_WORK="1").codes == ["unexplained-error"]


def test_sessions_are_still_seen_once_their_threads_are_let_go(tmp_path):
    body = """
        def traced():
            tasks = os.listdir("/proc/self/task")
            statuses = (open(f"/proc/self/task/{task}/status").read() for task in tasks)
            return {"TracerPid:\\t0" not in status for status in statuses}
        kept = session(intra_op_num_threads=2)
        assert traced() == {True}
        for _ in range(60):
            session(intra_op_num_threads=5)
        last = session(intra_op_num_threads=2)
        assert traced() == {True, False}
        last.run(None, {"x": X.astype(float)})
    """
    assert watched(tmp_path, body).codes == ["input-mismatch"]
