"""A model that fails on the CPU and runs on another provider."""

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv
from fixtures.models import ONE_BLAS_THREAD, parse, save, save_inputs
from fixtures.recipes.models import OPENVINO

pytestmark = pytest.mark.wheels
NO_CPU_KERNEL = "g (int16[8] x) => (int16[8] y) { y = Relu(x) }"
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
