"""onnxruntime-gpu 1.22.0 on a host with no NVIDIA driver, one step of its repair at a time."""

import pytest

from fixtures.environments import shared_venv
from ortdoctor.collect.ownership.blame import lacks_nvidia_library
from ortdoctor.output.saved_reports import parse_snapshot

pytestmark = [pytest.mark.wheels, pytest.mark.full]

CUDA_LIBRARIES = [
    "libcublas.so.12",
    "libcublasLt.so.12",
    "libcudart.so.12",
    "libcudnn.so.9",
    "libcufft.so.11",
    "libcurand.so.10",
    "libnvrtc.so.12",
]


def words_of(*findings):
    return "\n".join(line for f in findings for line in (f["summary"], *f["evidence"]))


def test_alone_it_falls_back_and_every_absent_library_is_named(diagnosed):
    outcome = diagnosed("gpu-alone")
    assert outcome.provider("cuda")["required"]
    assert outcome.provider("cuda")["status"] == "fallback"
    absent = [f for f in outcome.alarms if f["code"] in ("library-missing", "library-wrong-major")]
    assert [name for name in CUDA_LIBRARIES if name not in words_of(*absent)] == []


def test_tensorrt_is_only_a_note(diagnosed):
    outcome = diagnosed("gpu-alone")
    assert not outcome.provider("tensorrt")["required"]
    about_it = [f for f in outcome.findings if f["provider"] == "TensorrtExecutionProvider"]
    assert {finding["severity"] for finding in about_it} == {"note"}


def test_one_run_proves_the_path_fix_and_sees_the_segfault_behind_it(diagnosed):
    outcome = diagnosed("gpu-extras")
    assert outcome.provider("cuda")["status"] == "fallback"
    assert [f["code"] for f in outcome.alarms] == ["library-off-path", "driver-missing"]
    off_path = outcome.finding("library-off-path")
    assert off_path["confidence"] == "proven"
    # Here that fix would turn the fallback into a crash, so the CPU package comes before it.
    here, with_gpu = off_path["fixes"][:2]
    assert "use the CPU package" in here["summary"]
    assert (with_gpu["tried"], with_gpu["summary"][:23]) == ("helped", "on a machine with a GPU")
    assert "SIGSEGV" in words_of(outcome.finding("driver-missing"))
    summaries = [fix["summary"] for each in outcome.findings for fix in each["fixes"]]
    assert all("with a GPU" in summary for summary in summaries if "preload_dlls" in summary)


def test_with_the_libraries_on_the_path_the_segfault_is_put_down_to_the_driver(diagnosed):
    outcome = diagnosed("gpu-on-path")
    cuda = outcome.provider("cuda")
    assert (cuda["status"], cuda["stage"]) == ("crash", "load")
    assert cuda["crash"]["signal"] == "SIGSEGV"
    assert cuda["crash"]["module"].endswith("libonnxruntime_providers_cuda.so")
    assert cuda["crash"]["frames"]
    assert [f["code"] for f in outcome.alarms] == ["driver-missing"]
    assert "initialis" in words_of(outcome.finding("driver-missing"))
    assert outcome.provider("cpu")["status"] == "works"


@pytest.mark.parametrize("name", ["gpu-cuda11", "gpu-cudart11"])
def test_the_owner_of_the_wrong_major_is_named(diagnosed, name):
    said = words_of(diagnosed(name).finding("library-wrong-major"))
    assert "libcudart.so.11" in said
    assert "nvidia-cuda-runtime-cu11" in said


def test_a_cut_provider_costs_only_that_provider(diagnosed):
    outcome = diagnosed("provider-cut")
    assert outcome.provider("cuda")["crash"]["signal"] == "SIGBUS"
    assert "libonnxruntime_providers_cuda.so" in words_of(outcome.finding("files-damaged"))
    assert outcome.provider("cpu")["status"] == "works"


def test_a_fix_helps_even_if_the_loader_only_gets_as_far_as_the_driver(doctor):
    """From 1.27 the provider links the driver, so nothing more is loaded under the fix."""
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.32.0")
    fixes = doctor("check", venv, "--require=cuda", "--format=json").findings[0]["fixes"]
    assert [fix["tried"] for fix in fixes] == [None, "helped", "helped"]  # the first is: find a GPU


@pytest.mark.parametrize(
    ("name", "is_skipped"), [("gpu-extras", True), ("gpu-on-path", True), ("provider-cut", False)]
)
def test_no_checksum_is_taken_where_a_library_was_not_found(diagnosed, name, is_skipped):
    snapshot = parse_snapshot(diagnosed(name).stdout.encode(), name)
    assert lacks_nvidia_library(snapshot.run_of("CUDAExecutionProvider")) == is_skipped
