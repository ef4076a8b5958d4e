"""More than one --model."""

import zipfile

import numpy as np
import pytest

from fixtures.models import ort_venv, save, save_inputs

pytestmark = pytest.mark.wheels


@pytest.mark.parametrize("order", [1, -1])
def test_a_failing_model_is_named_wherever_it_stands(check_model, doctor, tmp_path, order):
    good = save(tmp_path, "healthy", "good.onnx")
    bad = save(tmp_path, "div_zero_folded", "bad.onnx")
    first, second = [good, bad][::order]
    outcome = check_model(first, "--model", second, "--dim=batch=2", onnx=False)
    (finding,) = outcome.alarms
    assert (outcome.exit_code, finding["code"]) == (1, "model-node-fails"), str(outcome)
    assert finding["summary"].startswith("bad.onnx: ")
    assert str(bad) in finding["about"] and str(good) not in finding["about"]
    assert [each["id"] for each in outcome.json["failures"]] == finding["explains"]

    (tmp_path / "saved.json").write_text(outcome.stdout)
    text = doctor("report", "saved.json").stdout
    assert "model good.onnx" in text and "model bad.onnx" in text
    assert text.count("only this model fails") == 1


def test_each_model_keeps_its_own_trials_and_gaps(check_model, tmp_path):
    names = ("div_zero_folded", "picky_index")
    one, other = (save(tmp_path, name, f"{name}.onnx") for name in names)
    (tmp_path / "empty.onnx").touch()
    outcome = check_model(one, "--model", other, "--model", "empty.onnx", onnx=False)
    summaries = "\n".join(each["summary"] for each in outcome.findings)
    assert "'stride'" in summaries and "'look_up'" in summaries and "empty.onnx" in summaries
    steps = [step["summary"].partition(",")[0] for step in outcome.json["plan"]["steps"]]
    assert "for empty.onnx" in steps
    required = [gap["what"] for gap in outcome.json["not_checked"] if gap["required"]]
    assert required == ["that picky_index.onnx runs"]


def test_a_bundle_holds_every_model_and_their_shared_inputs(doctor, tmp_path):
    one, other = (save(tmp_path, "healthy", name) for name in ("a.onnx", "b.onnx"))
    inputs = save_inputs(tmp_path, x=np.ones((1, 4), "f"))
    options = ["--model", one, "--model", other, "--inputs", inputs]
    options += ["--include-model", "--include-inputs", "-o", "b.zip"]
    assert doctor("bundle", ort_venv("1.19.2"), *options).exit_code == 0
    attached = [x for x in zipfile.ZipFile(tmp_path / "b.zip").namelist() if "attached" in x]
    assert sorted(attached) == [
        f"attached/{x}" for x in ("inputs.npz", "model-2.onnx", "model.onnx")
    ]
    assert doctor("report", "b.zip").exit_code == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--dim=depth=2"], "no model has such a dimension"),
        (["--shrink=small.onnx"], "one --model"),
        (["--inputs=a.npz"] * 3, "once for each"),
        (["--model=absent.onnx"], "absent.onnx: there is no such file"),
        (["-o", "b.onnx"], "b.onnx"),
    ],
)
def test_bad_usage_is_refused(check_model, tmp_path, options, words):
    one, other = (save(tmp_path, "healthy", name) for name in ("a.onnx", "b.onnx"))
    outcome = check_model(one, "--model", other, *options, onnx=False)
    assert (outcome.exit_code, words in outcome.stderr) == (2, True), str(outcome)
