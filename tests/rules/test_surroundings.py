"""Rules whose real cases are too large for the suite, and run in the scorecard.

The quoted messages are those of the real cases.
"""

from dataclasses import replace

import pytest

from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.gpu import GpuFacts, LibraryCheck
from ortdoctor.facts.snapshot.linking import LibraryCopy, Link, Place
from ortdoctor.facts.snapshot.native import NativeFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, Request, TargetFacts
from tests.rules.snapshots import findings, on_cpu, on_cuda_11, told

NO_CPU_LIST = "Error in cpuinfo: failed to parse both lists of possible and present processors\n"
NO_LOGGER = "DefaultLogger() Attempt to use DefaultLogger but none has been registered."
NO_THREAD = "pthread_create failed, error code: 11 error msg: Resource temporarily unavailable"
FORBIDDEN = (
    "OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 2: Operation not permitted"
)
OLD_NUMPY = "module compiled against API version 0xe but this version of numpy is 0xd"


@pytest.mark.parametrize(
    ("status", "said", "expected"),
    [
        ("error", NO_CPU_LIST + NO_LOGGER, [("error", "cpu-info-missing")]),
        ("works", NO_CPU_LIST, []),
        ("error", NO_CPU_LIST + "something else", [("error", "unexplained-error")]),
        ("error", NO_LOGGER, [("error", "unexplained-error")]),
        ("error", NO_THREAD, [("error", "threads-refused")]),
        ("error", OLD_NUMPY, [("error", "numpy-mismatch")]),
        ("works", OLD_NUMPY, [("warning", "numpy-mismatch")]),
    ],
)
def test_what_ort_said(status, said, expected):
    assert told(on_cpu(status, said)) == expected


def test_a_preloaded_modules_numpy_complaint_is_not_put_down_to_ort():
    assert told(on_cpu("works", OLD_NUMPY, request=Request(preload=("cv2",)))) == []


def test_the_numpy_advised_for_an_old_ort_is_not_2():
    (finding,) = findings(on_cpu("works", OLD_NUMPY))
    assert finding.fixes[0].command.endswith("'numpy>1.19.1,<2'")


def test_under_an_address_space_limit_a_failed_thread_is_want_of_memory():
    snapshot = on_cpu("error", NO_THREAD)
    limited = replace(snapshot, target=replace(snapshot.target, memory_limit=1 << 28))
    assert told(limited) == [("error", "out-of-memory")]


def test_a_forbidden_thread_points_at_seccomp_and_at_who_asked():
    (finding,) = findings(on_cpu("error", FORBIDDEN))
    assert "seccomp" in finding.fixes[0].summary
    assert finding.fixes[1].command == "export OPENBLAS_NUM_THREADS=1"


def cudnn(owner=None):
    return LibraryCopy("libcudnn.so.8", "/env/cudnn/libcudnn.so.8", "pip", owner)


def built_with(cuda):
    return {"gpu": GpuFacts(checks=(LibraryCheck(CUDA, cudnn_cuda=cuda),))}


CUBLAS_12 = LibraryCopy("libcublasLt.so.12", "/env/cublas/libcublasLt.so.12", "pip")
NO_CUBLAS_12 = "Could not load library libcublasLt.so.12. Error: cannot open shared object file"


@pytest.mark.parametrize(
    ("snapshot", "severity"),
    [
        (on_cuda_11("not-checked", "", [cudnn("nvidia-cudnn-cu12")]), "warning"),
        (on_cuda_11("not-checked", "", [cudnn()], **built_with(12010)), "warning"),
        (on_cuda_11("error", NO_CUBLAS_12, [cudnn()]), "error"),
        (on_cuda_11("not-checked", "", [cudnn("nvidia-cudnn-cu11")]), None),
        (on_cuda_11("not-checked", "", [cudnn()], **built_with(11080)), None),
        (on_cuda_11("not-checked", "", [cudnn("nvidia-cudnn-cu12"), CUBLAS_12]), None),
        (on_cuda_11("works", "", [cudnn("nvidia-cudnn-cu12")]), None),
    ],
)
def test_a_cudnn_for_another_cuda(snapshot, severity):
    assert told(snapshot) == ([(severity, "library-wrong-major")] if severity else [])


def test_a_cublaslt_of_no_known_release_is_mixed_only_if_the_loader_objects():
    parts = [
        LibraryCopy("libcublasLt.so.11", "/stray/libcublasLt.so.11", "other"),
        LibraryCopy("libcublas.so.11", "/env/libcublas.so.11", "pip", version="11.11.3.6"),
    ]
    said = (
        "/env/libcublas.so.11: undefined symbol: cublasLt_for_cublas_HSS, version libcublasLt.so.11"
    )
    assert told(on_cuda_11("fallback", said, parts)) == [("error", "library-mixed")]
    assert told(on_cuda_11("works", "", parts)) == []


@pytest.mark.parametrize(
    ("loser", "blamed"),
    [
        (Place("/env/libhelper.so.1", "LD_LIBRARY_PATH"), True),
        (Place("/env/../other/libhelper.so.1", "RUNPATH", "/env/libuser.so"), True),
        (Place("/usr/lib/libhelper.so.1", "ld.so.cache"), False),
    ],
)
def test_a_winner_is_blamed_only_if_it_displaced_the_copy_that_its_user_came_with(loser, blamed):
    winner = Place("/stray/libhelper.so.1", "LD_LIBRARY_PATH")
    link = Link("libhelper.so.1", "/env/libuser.so", "found", chosen=winner, shadowed=(loser,))
    snapshot = on_cuda_11("fallback", "/env/libuser.so: undefined symbol: help", [], [link])
    assert (("error", "library-shadowed") in told(snapshot)) == blamed


@pytest.mark.parametrize(
    ("stems", "expected"),
    [(["cuda"], [("error", "provider-files-misplaced")]), (["cuda", "shared"], []), ([], [])],
)
def test_a_frozen_application_needs_the_bridge_only_for_a_provider_library(stems, expected):
    beside = tuple(f"libonnxruntime_providers_{stem}.so" for stem in stems)
    native = NativeFacts("/app/ort.so", route="static", user="/app/ort.so", provider_files=beside)
    assert (
        told(Snapshot(TargetFacts("folder", "/app", Platform("linux")), native=native)) == expected
    )
