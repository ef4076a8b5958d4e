"""A model that fails on the CPU and runs on another provider."""

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv
from fixtures.models import ONE_BLAS_THREAD, parse, save, save_inputs
from fixtures.native_apps import OLD
from fixtures.recipes.models import OPENVINO
from fixtures.recipes.programs import program
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels
NO_CPU_KERNEL = "g (int16[8] x) => (int16[8] y) { y = Relu(x) }"
SAVED_ON_GPU = "g (float[8] x) => (float[8] y) { y = MemcpyFromHost(x) }"
DIVISION = "g (int64[2] a, int64[2] b) => (int64[2] y) { y = Div(a, b) }"


@pytest.fixture
def check(doctor, tmp_path):
    def run(source, *options):
        arguments = [shared_venv(OPENVINO), "--model", save(tmp_path, parse(source)), *options]
        return doctor(Case([*arguments, "--no-trials"], env=ONE_BLAS_THREAD))

    return run


def statuses(outcome):
    return [run["outcome"]["status"] for run in outcome.json["snapshot"]["model"]["runs"]]


def test_numbers_that_cannot_be_compared_are_no_pass(check):
    outcome = check(NO_CPU_KERNEL, "--format=json")
    assert (statuses(outcome), outcome.json["verdict"]) == (["works", "error"], "unknown")
    line = check(NO_CPU_KERNEL, "-q").stdout
    assert line.startswith("UNKNOWN: could not check the model's numbers on OpenVINO")
    assert "fails on the CPU" in line


def test_a_crash_on_the_cpu_fails(check, tmp_path):
    inputs = save_inputs(tmp_path, a=[6, -(2**63)], b=[3, -1])
    outcome = check(DIVISION, "--inputs", inputs, "--format=json")
    assert (statuses(outcome), outcome.json["verdict"]) == (["works", "crash"], "fail")


@pytest.mark.parametrize(
    ("wheel", "source", "words"),
    [
        (OPENVINO, NO_CPU_KERNEL, "has no kernel, and the model works on OpenVINO"),
        (OLD, NO_CPU_KERNEL, "the model fails at the Relu node"),
        (OLD, SAVED_ON_GPU, "saved by a session on a GPU"),
    ],
)
def test_a_program_gives_the_cpu_a_model_for_another_provider(wheel, source, words, tmp_path):
    model = str(save(tmp_path, parse(source)))
    body = f"onnxruntime.InferenceSession({model!r}, providers=['CPUExecutionProvider'])"
    case = program(tmp_path, body, shared_venv(wheel), env=ONE_BLAS_THREAD)
    (finding,) = diagnose_case(case, folder=tmp_path).alarms
    assert (finding["code"], finding["severity"]) == ("model-node-fails", "error")
    assert words in finding["summary"]
    assert (finding["fixes"][0]["tried"] == "worked") == (wheel == OPENVINO)
