"""Files that are taken for a model, and models that run and give nothing of use."""

import gzip
import pickle

import numpy as np
import onnx
import pytest

from fixtures.environments import python_of
from fixtures.models import ort_venv, parse, save
from fixtures.tools import run
from probes.model_file import answer


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (gzip.compress, "archive"),
        (pickle.dumps, "pickle"),
        (lambda data: (2).to_bytes(8, "little") + b'{"w": 1}', "safetensors"),
        (lambda data: b"../../blobs/5d41402abc", "text"),
        (lambda data: data.replace(b"\n", b"\r\n"), "crlf"),
        (lambda data: data.decode(errors="replace").encode(), "decoded"),
        (lambda data: data[:-40], None),
        (lambda data: data, None),
    ],
)
def test_a_file_says_what_it_is(tmp_path, spoil, expected):
    model = parse("g (float[256] x) => (float[256] y) { y = Add(x, w) }")
    weights = np.linspace(-1, 1, 256, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    (tmp_path / "m.onnx").write_bytes(spoil(model.SerializeToString()))
    assert answer("model", str(tmp_path / "m.onnx"))["value"].get("other_format") == expected


@pytest.mark.wheels
def test_ort_goes_by_the_name_of_the_file(check_model, tmp_path):
    outcome = check_model(save(tmp_path, "healthy", "m.ort"))
    assert "goes by the file's name" in outcome.finding("model-unreadable")["summary"]


@pytest.mark.wheels
@pytest.mark.parametrize(("first", "codes"), [(-1, ["model-gives-nan"]), (np.nan, [])])
def test_nan_counts_only_for_finite_inputs(check_model, tmp_path, first, codes):
    model = save(tmp_path, parse("g (float[2] x) => (float[2] y) { y = Sqrt(x) }"), "m.onnx")
    np.savez(tmp_path / "in.npz", x=np.array([first, 1], np.float32))
    outcome = check_model(model, "--inputs", tmp_path / "in.npz")
    assert (outcome.exit_code, outcome.codes) == (0, codes)


@pytest.mark.wheels
def test_a_damaged_file_is_not_blamed_on_its_name(check_model, tmp_path):
    convert = (
        "import onnxruntime as o, sys; s = o.SessionOptions();"
        "s.optimized_model_filepath = sys.argv[2]; o.InferenceSession(sys.argv[1], s)"
    )
    run(python_of(ort_venv("1.19.2")), "-c", convert, save(tmp_path, "healthy"), tmp_path / "m.ort")
    (tmp_path / "m.bin").write_bytes((tmp_path / "m.ort").read_bytes()[:-4])
    outcome = check_model(tmp_path / "m.bin")
    assert "verification failed" in outcome.stdout
    assert "goes by the file's name" not in outcome.stdout


@pytest.mark.wheels
def test_nan_for_generated_inputs_is_no_alarm(check_model, tmp_path):
    """This model takes values from 1 up, and generated ones are at most 1."""
    model = parse("g (float[1] x) => (float[1] y) { y = Acosh(x) }")
    outcome = check_model(save(tmp_path, model, "m.onnx"))
    assert (outcome.codes, outcome.alarms) == (["model-gives-nan"], [])
