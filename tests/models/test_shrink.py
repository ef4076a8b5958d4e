import signal
import subprocess

import numpy as np
import onnx
import pytest

from fixtures.environments import python_of
from fixtures.models import model_named, ort_venv, planted_minilm, save, save_inputs
from ortdoctor.facts.snapshot.change import NO_CHANGE
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import Platform, Request, TargetFacts
from ortdoctor.output.repro_script import script

pytestmark = pytest.mark.wheels


def run_script(version, path):
    return subprocess.run([python_of(ort_venv(version)), path], capture_output=True, text=True)


def test_the_script_fails_with_the_users_option_and_nothing_private(check_model, tmp_path):
    model = model_named("optional_empty_profiling")
    model.doc_string = model.graph.node[0].doc_string = "confidential"
    options = ["--option=enable_profiling=true", "--shrink=l'été.onnx"]
    options += ["--option=azure.auth_key=s3cret", "--option=my.cache=/srv/s3cret"]
    assert check_model(save(tmp_path, model), *options).codes == ["option-causes-failure"]
    assert len(onnx.load(tmp_path / "l'été.onnx").graph.node) < 3
    assert b"confidential" not in (tmp_path / "l'été.onnx").read_bytes()
    assert b"s3cret" not in (tmp_path / "l'été.repro.py").read_bytes()
    done = subprocess.run([python_of(ort_venv("1.19.2")), "l'été.repro.py"], cwd=tmp_path)
    assert done.returncode == -signal.SIGSEGV


def test_weights_that_the_failure_needs_are_warned_of(check_model, tmp_path):
    model = tmp_path / "model.onnx"
    source = model_named("bad_index_table")
    table = source.graph.initializer[0]
    table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table), table.name))
    onnx.save(source, model, save_as_external_data=True, location="weights", size_threshold=0)

    inputs = save_inputs(tmp_path, x=np.zeros(3, "f"))
    outcome = check_model(model, "--inputs", inputs, "--shrink=small.onnx", onnx=False)

    assert outcome.codes == ["model-node-fails", "model-weights-remain"]
    assert outcome.findings[1]["evidence"] == ["order"]
    (tmp_path / "weights").unlink()
    assert "idx=77" in run_script("1.19.2", tmp_path / "small.repro.py").stderr


def test_no_output_may_take_the_place_of_external_data(check_model, doctor, tmp_path):
    source = model_named("bad_index_table")
    table = source.graph.initializer[0]
    table.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(table), table.name))
    onnx.save(source, tmp_path / "m", save_as_external_data=True, location="w", size_threshold=0)
    weights = (tmp_path / "w").read_bytes()
    loads = "import onnxruntime; onnxruntime.InferenceSession('m')"
    outcomes = [
        check_model("m", "-o", "w", onnx=False),
        check_model("m", "--also=html=./w", onnx=False),
        doctor("bundle", "--model=m", "-o", "w", "--force"),
        doctor("run", "-o", "w", "--", python_of(ort_venv("1.19.2")), "-c", loads),
    ]
    assert (tmp_path / "w").read_bytes() == weights
    (tmp_path / "w").unlink()
    for outcome in *outcomes, check_model("m", "--shrink=w", onnx=False):
        assert outcome.exit_code == 2 and "already uses that file" in outcome.stderr


def test_a_private_option_that_the_failure_needs_is_read_from_a_variable():
    provider = "OpenVINOExecutionProvider"
    options = {"cache_dir": "s3cret", "device_type": "GPU.1", "load_config": '{"a": "s3cret"}'}
    request = Request(provider_options={provider: options}, options={"ep.x": "C:\\s3cret"})
    snapshot = Snapshot(TargetFacts("python", "/venv", Platform("linux")), request=request)
    failure = ProviderRun(provider, "error", ChildRun("exited"))
    text = script(snapshot, failure, ["a.onnx", "a.npz"], NO_CHANGE)
    compile(text, "script", "exec")
    assert "s3cret" not in text and "import os" in text
    assert "'cache_dir': os.environ['REPRO_CACHE_DIR'], 'device_type': 'GPU.1'" in text


def test_a_model_that_works_is_not_shrunk(check_model, tmp_path):
    outcome = check_model(save(tmp_path, "healthy"), "--shrink=small.onnx")
    assert outcome.exit_code == 0
    assert [gap["what"] for gap in outcome.json["not_checked"]] == ["--shrink"]
    assert not list(tmp_path.glob("small*"))


@pytest.mark.full
def test_a_node_planted_among_hundreds_is_named_quickly_and_shrunk(check_model, tmp_path):
    outcome = check_model(
        planted_minilm(), "--shrink=small.onnx", target=ort_venv("1.32.0"), onnx=False
    )
    assert outcome.codes == ["model-node-fails"]
    assert "Split node 'planted'" in outcome.findings[0]["summary"]
    snapshot = outcome.json["snapshot"]
    assert snapshot["model"]["node_count"] > 500
    cuts = [trial["change"]["model"]["cut"] for trial in snapshot["trials"]]
    searching = [cut for cut in cuts if cut is None or cut["start"] is None]
    # Besides: the interpreter's probe, the canaries, the first run, and its repeat for a stack.
    assert len(searching) + 4 <= 20

    assert len(onnx.load(tmp_path / "small.onnx").graph.node) <= 5
    assert sum(path.stat().st_size for path in tmp_path.glob("small.*")) <= 10_000
    assert run_script("1.32.0", tmp_path / "small.repro.py").returncode == -signal.SIGSEGV
