"""`ortdoctor verify`, and the records that it has written."""

import dataclasses
import gzip
import json
import platform
import shutil

import pytest

from fixtures.cases import Case
from fixtures.doctor import checkout
from fixtures.environments import python_of
from fixtures.models import ort_venv
from fixtures.recipes.cuda_real import stub_folder
from fixtures.standin import gpu_venv, standin_variables
from fixtures.standin.build import build_windows_driver
from fixtures.standin.smi import smi_folder, windows_smi_folder
from fixtures.wine import own_prefix, put, shared_ort_venv, system32, wine_case
from ortdoctor.diagnose.verification import judge
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.verification import Verification
from tests.ci.helpers import built_pyz

RECORDS = sorted((checkout() / "fixtures" / "machines").glob("*.json.gz"))
WRITTEN = "ortdoctor-machine.json.gz"


def read(path):
    return decode(Verification, json.loads(gzip.decompress(path.read_bytes())))


def having(outcome, verification):
    return [each.what for each in judge(verification) if each.outcome == outcome]


def over_standin(*folders, **settings):
    return {**standin_variables("1.32.0", *folders, **settings), "PATH": smi_folder()}


@pytest.mark.full
def test_every_fault_is_planted_and_named_over_the_stand_in(doctor, tmp_path):
    stubs = tmp_path / "cuda" / "lib64" / "stubs"
    stubs.mkdir(parents=True)
    (stub_folder(stubs) / "libcuda.so.1").rename(stubs / "libcuda.so")
    variables = {**over_standin(), "CUDA_HOME": tmp_path / "cuda", "USER": "zelda-quux"}
    variables["TMPDIR"] = tmp_path / "zelda-quux"
    variables["TMPDIR"].mkdir()
    python = python_of(gpu_venv("1.32.0"))
    outcome = doctor(Case([], "verify", variables, doctor=lambda: [python, built_pyz()]))
    assert outcome.exit_code == 0, str(outcome)
    verification = read(tmp_path / WRITTEN)
    assert having("skipped", verification) == []
    assert sum("under ORT" in what for what in having("agrees", verification)) == 4
    text = gzip.decompress((tmp_path / WRITTEN).read_bytes()).decode()
    assert not [x for x in ("zelda-quux", "a-stranger", f'"{platform.node()}"') if x in text]
    assert not list(variables["TMPDIR"].glob("ortdoctor*"))


@pytest.mark.full
def test_altered_answers_fail_it_even_with_the_cpu_wheel(doctor, tmp_path):
    altered = over_standin("driver", capability=75, driver_cuda=12040, init_error=0)
    outcome = doctor("verify", ort_venv("1.32.0"), env=altered)
    assert outcome.exit_code == 1, str(outcome)
    assert having("differs", read(tmp_path / WRITTEN)) == [
        "the newest CUDA that the driver runs",
        "the GPUs that NVML lists",
        "the GPUs that CUDA lists",
        "planted: hidden device",
    ]


@pytest.mark.full
def test_it_runs_on_windows(doctor, tmp_path):
    prefix = own_prefix(tmp_path)
    for file in (*build_windows_driver().glob("*.dll"), *windows_smi_folder().glob("*.exe")):
        put(file, system32(prefix) / file.name)
    case = wine_case([shared_ort_venv("onnxruntime==1.32.0")], subcommand="verify", prefix=prefix)
    outcome = doctor(case)
    assert outcome.exit_code == 0, str(outcome)
    agreed = set(having("agrees", read(tmp_path / WRITTEN)))
    assert agreed >= {"the release of Windows", "planted: hidden device", "planted: crash"}
    assert agreed >= {"the GPUs that CUDA lists", "the libraries that ORT loads"}


def test_a_record_is_not_overwritten(doctor, tmp_path):
    (tmp_path / WRITTEN).write_text("kept")
    outcome = doctor("verify")
    assert (outcome.exit_code, (tmp_path / WRITTEN).read_text()) == (2, "kept")


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.name)
def test_a_machines_record_is_judged_as_it_was_there(path):
    verification = read(path)
    assert having("differs", verification) == [] and having("agrees", verification)
    assert f"`{path.name}`" in (checkout() / "docs" / "verification.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new"),
    [("Stand-in", "Other"), ("8192", "4096"), (":00:00.0", ":3B:00.0"), ("580.65.06", "550.1")],
)
def test_each_of_the_vendors_answers_counts(old, new):
    verification = read(checkout() / "fixtures" / "machines" / "standin-linux.json.gz")
    answers = {key: text.replace(old, new) for key, text in verification.answers.items()}
    assert having("differs", dataclasses.replace(verification, answers=answers))


@pytest.mark.hardware
@pytest.mark.wheels
def test_this_machines_gpu_is_described_as_nvidia_smi_does(doctor):
    """With the CPU wheel, so that it downloads next to nothing."""
    if shutil.which("nvidia-smi") is None:
        pytest.skip("there is no NVIDIA driver")
    outcome = doctor("verify", ort_venv("1.32.0"))
    assert outcome.exit_code == 0 and "ok    the GPUs that CUDA lists" in outcome.stdout, outcome
