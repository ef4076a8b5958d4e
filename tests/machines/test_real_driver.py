"""NVIDIA's real libcuda and NVML, from Debian's non-free, with no kernel module beneath them."""

import sys

import pytest

from fixtures.environments import debian_package
from fixtures.standin import gpu_venv, standin_variables
from fixtures.tools import only, run

pytestmark = pytest.mark.full
CALLS = """
import ctypes
cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
number, text = ctypes.c_int(-1), ctypes.create_string_buffer(80)
out = ctypes.byref(number)
print(cuda.cuDeviceGetCount(out), cuda.cuDriverGetVersion(out), number.value)
print(cuda.cuInit(0), cuda.cuDeviceGetCount(out), number.value)
print(nvml.nvmlInitWithFlags(0), nvml.nvmlDeviceGetCount_v2(out))
print(nvml.nvmlSystemGetDriverVersion(text, 80))
"""


def real_driver(release):
    package = debian_package("libcuda1", "libnvidia-ml1", release=f"{release} non-free")
    return only(package, "usr/lib/*/nvidia/current")


@pytest.mark.parametrize(("release", "cuda"), [("bookworm", "12.2"), ("trixie", "12.4")])
def test_the_probes_read_a_real_driver_that_has_no_gpu(doctor, release, cuda):
    variables = standin_variables("1.22.0", "toolkit", "cudnn", real_driver(release))
    outcome = doctor("check", gpu_venv("1.22.0"), "--require=cuda", "--format=json", env=variables)
    gpu = outcome.json["snapshot"]["gpu"]
    assert (gpu["driver"]["cuda_version"], gpu["driver"]["last_call"]) == (cuda, "cuInit")
    assert (gpu["driver"]["error"], gpu["nvml"]["error"]) == (100, 9)
    assert [finding["code"] for finding in outcome.alarms] == ["no-device"], str(outcome)


def test_the_stand_in_answers_as_the_real_libraries_do():
    settings = {"devices": 0, "driver_cuda": 12020, "nvml_error": 9}
    standin = standin_variables("1.22.0", "driver", **settings)
    real = {"LD_LIBRARY_PATH": str(real_driver("bookworm"))}
    assert run(sys.executable, "-c", CALLS, env=standin) == run(
        sys.executable, "-c", CALLS, env=real
    )
