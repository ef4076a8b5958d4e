"""The solver's choices, and that an installer can follow each of them."""

import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from ortdoctor.diagnose.solver.advice import advice
from ortdoctor.diagnose.solver.needs import Needs
from ortdoctor.diagnose.solver.solve import solve
from ortdoctor.facts.catalog import gpus
from ortdoctor.facts.catalog.builds import builds, limits, newest_release
from ortdoctor.facts.catalog.cuda_versions import runs_on
from ortdoctor.facts.catalog.known_bugs import KNOWN_BUGS
from ortdoctor.facts.catalog.providers import CUDA, find
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.snapshot.python import Pin
from ortdoctor.facts.snapshot.target import CPU
from tests.plan.machines import machine

# As `advise` is told it, and as uv is.
PLATFORMS = {
    "linux": "x86_64-manylinux_2_28",
    "manylinux_2_17_x86_64": "x86_64-manylinux_2_17",
    "manylinux_2_34_aarch64": "aarch64-manylinux_2_34",
    "musl": "x86_64-unknown-linux-musl",
    "windows": "x86_64-pc-windows-msvc",
    "macos": "aarch64-apple-darwin",
    "macosx_13_0_arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
}
PYTHONS = [f"3.{minor}" for minor in range(8, 15)]
DRIVERS = ["470", "535", "570", "595"]
GPUS = ["5.0", "7.0", "8.9", "12.0"]


def grid():
    for platform, python in itertools.product(PLATFORMS, PYTHONS):
        if (platform, python) == ("macos", "3.14"):
            platform = "macosx_13_0_arm64"  # uv takes a Mac for 13, and these wheels need 14
        yield platform, Needs(machine(python=python, platform=platform), CPU)
        has_wheels = platform in ("linux", "windows", "manylinux_2_34_aarch64")
        for driver, gpu in itertools.product(DRIVERS, GPUS) if has_wheels else [("580", "8.6")]:
            yield platform, Needs(machine(driver, gpu, python, platform), CUDA)


@pytest.fixture(scope="module")
def answers():
    return [(platform, needs, advice(needs, ())) for platform, needs in grid()]


@pytest.mark.slow
@pytest.mark.full
def test_every_advised_set_suits_its_machine_and_resolves_with_uv(answers, pytestconfig):
    sets = set()
    for platform, needs, solution in answers:
        build, here = solution.build, needs.machine
        if build is None:
            assert len(solution.reasons) > 1, needs  # why, and what would help
            continue
        sets.add((PLATFORMS[platform], here.python, solution.requirements))
        if needs.provider == CUDA:
            assert runs_on(build.code, here.capability) and build.cuda <= here.driver_cuda[0]
            cudnn = Requirement(solution.requirements[-1]).specifier
            assert here.capability >= (7, 5) or "9.11.0" not in cudnn

    def complaint(each):
        platform, python, requirements = each
        options = [f"--python-platform={platform}", f"--python-version={python}"]
        command = [find_uv_bin(), "pip", "compile", "-q", "--only-binary=:all:", *options, "-"]
        result = subprocess.run(
            command, input="\n".join(requirements), text=True, capture_output=True
        )
        return result.returncode and (each, result.stderr)

    assert len(sets) > 60
    chosen = sorted(sets)
    # From an index that serves no metadata, uv downloads each wheel: 10 GB for the whole grid.
    if not pytestconfig.getoption("whole_grid"):
        chosen = Random(0).sample(chosen, 8)
    with ThreadPoolExecutor(2) as pool:
        assert [each for each in pool.map(complaint, chosen) if each] == []


@pytest.mark.parametrize(
    ("described", "more", "version"),
    [
        (("535", "V100"), {}, "1.26.0"),
        (("535", "V100", "3.10"), {}, "1.23.2"),
        (("535", "V100", "3.9"), {}, "1.19.2"),
        (("470", "T4"), {}, "1.18.1"),
        (("535", "A100", "3.11", "windows"), {}, "1.20.2"),
        (("580", "B200"), {}, "1.28.0"),
        (("570", "RTX 5090"), {}, "1.26.0"),
        (("580", "T4"), {"torch": "torch==2.8.0"}, "1.26.0"),
        (("580", "T4"), {"torch": "torch==2.5.1"}, "1.23.2"),
        (("580", "T4"), {"torch": "torch==2.0.1"}, "1.18.1"),
        (("580", "T4", "3.11", "windows"), {"installed": (("torch", "2.7.0+cu128"),)}, "1.26.0"),
        (("580", "T4"), {"installed": (("onnxruntime-gpu", "1.22.0"),)}, "1.22.0"),
        (("580", "T4"), {"pins": (Pin("onnxruntime<1.24,!=1.23.2", "a 1"),)}, "1.23.0"),
        (("580", "T4"), {"pins": (Pin("onnxruntime<1.28", "a 1"),)}, "1.26.0"),
        (("580", "T4"), {"cuda": 11, "cudnn": 8}, "1.18.1"),
    ],
)
def test_the_ort_for_a_gpu(described, more, version):
    assert solve(Needs(machine(*described), CUDA, **more)).build.version == version


@pytest.mark.parametrize(
    ("described", "more", "words"),
    [
        (("470", "T4", "3.13"), {}, ["CUDA up to 11.4", "driver 525", "Python 3.12"]),
        (("535", "RTX 5090"), {}, ["driver 570"]),
        (("580", "K80"), {}, ["no onnxruntime-gpu", "ARCHITECTURES=37"]),
        (("535", "A100"), {"torch": "torch==2.12.0"}, ["has CUDA 13", "torch==2.10.0"]),
        (("535", "A100"), {"torch": "torch==2.2.2"}, ["has cuDNN 8", "without torch"]),
        (("550", "H100", "3.11", "linux-aarch64"), {}, ["needs CUDA 13", "driver 580"]),
        (("580", "H100", "3.10", "linux-aarch64"), {}, ["Python 3.11 would"]),
        (("580", "T4", "3.11", "manylinux_2_31_aarch64"), {}, ["glibc 2.34"]),
        (("540", "Jetson Orin", "3.10", "linux-aarch64"), {}, ["JetPack"]),
        (("580", "T4", "3.11", "macos"), {}, ["no wheel for macOS", "on the CPU"]),
        (("470", "T4"), {"pins": (Pin("numpy>=2", "cv 5"),)}, ["cv 5 requires numpy>=2"]),
    ],
)
def test_where_no_set_exists_it_says_why_and_what_would_make_one(described, more, words):
    solution = solve(Needs(machine(*described), CUDA, **more))
    assert (solution.build, solution.requirements) == (None, ())
    assert [each for each in words if each not in "\n".join(solution.reasons)] == []


def test_a_pin_whose_marker_is_for_another_machine_binds_nothing():
    pins = (Pin("onnxruntime<1.20; sys_platform == 'win32'", "a 1"), Pin("numpy>=?", "b 1"))
    assert solve(Needs(machine(), pins=pins)).build.version == newest_release()
    assert solve(Needs(machine(platform="windows"), pins=pins)).build.version == "1.19.2"


def test_a_newer_model_gets_the_nearest_release_that_reads_it():
    needs = Needs(machine(), installed=(("onnxruntime", "1.17.3"),), ir=11)
    assert solve(needs).build.version == "1.23.2"


def test_numpy_is_held_where_its_newest_has_no_wheel():
    pins = (Pin("onnxruntime==1.16.3"),)
    old = solve(Needs(machine(platform="manylinux_2_17_x86_64"), pins=pins))
    assert old.requirements == ("onnxruntime==1.16.3", "numpy<2")
    assert solve(Needs(machine())).requirements[1] == "numpy"


@pytest.mark.parametrize(
    ("name", "platform", "package"),
    [
        ("trt-rtx", "linux", "onnxruntime-ep-nv-tensorrt-rtx-cu12"),
        ("trt-rtx", "windows", "onnxruntime-trt-rtx"),
        ("directml", "windows", "onnxruntime-directml"),
        ("coreml", "macos", "onnxruntime"),
        ("tensorrt", "linux", "tensorrt-cu12-libs"),
        ("directml", "linux", None),
        ("coreml", "linux", None),
    ],
)
def test_each_provider_gets_a_package_of_its_platform(name, platform, package):
    solution = solve(Needs(machine("570", "8.9", platform=platform), find(name).name))
    names = [Requirement(each).name for each in solution.requirements]
    assert package in names if package else names == []


def test_the_table_is_whole():
    for build in builds("onnxruntime-gpu"):
        assert build.cuda and build.cudnn and build.code.cubins and build.pythons, build
        assert limits(build.version).opset, build
    assert builds("onnxruntime")[0].version == newest_release()
    assert builds("onnxruntime", "conda") and builds("onnxruntime-node", "npm")
    released = {release(build.version) for build in builds("onnxruntime")}
    assert [bug for bug in KNOWN_BUGS if not {bug.first, bug.mended} <= released] == []


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("Tesla V100-SXM2-16GB", "7.0"),
        ("NVIDIA A100-PCIE-40GB", "8.0"),
        ("NVIDIA A10G", "8.6"),
        ("NVIDIA RTX A4000", "8.6"),
        ("NVIDIA RTX 6000 Ada Generation", "8.9"),
        ("Quadro RTX 6000", "7.5"),
        ("GeForce GTX 1080 Ti", "6.1"),
        ("GTX 1650", "7.5"),
        ("rtx4090", "8.9"),
        ("NVIDIA GeForce RTX 5070 Ti Laptop GPU", "12.0"),
        ("NVIDIA L40S", "8.9"),
        ("NVIDIA H100 80GB HBM3", "9.0"),
        ("GH200", "9.0"),
        ("P100", "6.0"),
        ("Radeon RX 7900", None),
    ],
)
def test_a_gpu_by_its_name(name, capability):
    assert gpus.capability_of(name) == (release(capability) or None)
