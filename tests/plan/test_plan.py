"""One plan for a report, on machines that cannot be built here."""

from dataclasses import replace

import pytest

from ortdoctor.api import format_report
from ortdoctor.diagnose.plan.build import make_plan
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog.providers import find
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.linking import LibraryCopy
from ortdoctor.facts.snapshot.process import ChildRun, Crash
from ortdoctor.facts.snapshot.python import Pin, Project
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU
from tests.plan.machines import LINUX, environment, gpu, lacking_cuda
from tests.rules.snapshots import on_cpu, run, told

ARM = replace(LINUX, machine="aarch64")


def report_of(snapshot):
    report = diagnose(snapshot)
    assert not [gap for gap in report.not_checked if "itself failed" in gap.why]
    return report


def everything_advised(snapshot):
    report = report_of(snapshot)
    fixes = [*report.plan.steps, *(fix for finding in report.findings for fix in finding.fixes)]
    return "\n".join(f"{fix.summary} {fix.command} {fix.code}" for fix in fixes)


def installed(step):
    return [text for action in step.steps if action.kind == "install" for text in action.packages]


@pytest.mark.parametrize(
    "snapshot",
    [
        environment("onnxruntime==1.32.0", gpu=gpu()),
        environment(gpu=gpu()),
        lacking_cuda("1.32.0", 13, gpu=gpu()),
    ],
    ids=["cpu-wheel", "no-ort", "cuda-13"],
)
def test_a_v100_gets_cuda_12_and_nothing_else_in_one_step(snapshot):
    packages, preload = report_of(snapshot).plan.steps
    assert installed(packages)[0] == "onnxruntime-gpu==1.26.0"
    assert "nvidia-cudnn-cu12==9.*,<9.11" in installed(packages)
    assert "preload_dlls" in preload.summary
    assert "cu13" not in everything_advised(snapshot)
    assert "==13" not in everything_advised(snapshot)


@pytest.mark.parametrize(("capability", "is_held"), [("7.0", True), ("7.5", False)])
def test_missing_libraries_come_with_a_cudnn_that_has_the_gpu(capability, is_held):
    snapshot = lacking_cuda("1.22.0", 12, gpu=gpu(capability))
    assert ("<9.11" in everything_advised(snapshot)) == is_held
    assert "onnxruntime-gpu" not in " ".join(installed(report_of(snapshot).plan.steps[0]))


@pytest.mark.parametrize(
    ("capability", "cudnn", "is_used"),
    [("8.9", "9.12.0", True), ("7.0", "9.10.2", True), ("7.0", "9.12.0", False)],
)
def test_a_cuda_that_the_machine_has_is_used_if_it_suits_the_gpu(capability, cudnn, is_used):
    names = ["libcudart.so.12", "libcublas.so.12", "libcufft.so.11", "libcurand.so.10"]
    copies = [LibraryCopy(name, f"/usr/lib/{name}", "system") for name in names]
    copies.append(LibraryCopy("libcudnn.so.9", "/usr/lib/libcudnn.so.9", "system", version=cudnn))
    snapshot = environment("onnxruntime==1.32.0", gpu=gpu(capability, "13.0"))
    steps = report_of(replace(snapshot, copies=tuple(copies))).plan.steps
    assert (installed(steps[0]) == ["onnxruntime-gpu==1.26.0"]) == (len(steps) == 1) == is_used


def test_an_ort_without_preload_dlls_gets_the_folders():
    steps = report_of(environment("onnxruntime==1.32.0", gpu=gpu("7.5", "11.4"))).plan.steps
    assert "nvidia/cudnn/lib" in steps[1].command and "LD_LIBRARY_PATH" in steps[1].command


@pytest.mark.parametrize(
    ("snapshot", "words", "never"),
    [
        (
            environment(require=(), platform=replace(LINUX, libc="musl", libc_version="1.2")),
            "glibc",
            "pip install",
        ),
        (
            environment("onnxruntime==1.32.0", require=(find("trt-rtx").name,), gpu=gpu("8.9")),
            "onnxruntime-ep-nv-tensorrt-rtx-cu12",
            "onnxruntime-trt-rtx",
        ),
        (
            environment("onnxruntime==1.32.0", platform=ARM, gpu=gpu("9.0", "12.4")),
            "driver 580",
            "pip install",
        ),
        (
            environment("onnxruntime==1.32.0", platform=ARM, gpu=gpu("9.0", "13.0")),
            "onnxruntime-gpu==1.32.0",
            "cu12",
        ),
        (
            lacking_cuda("1.32.0", 13, platform=ARM, gpu=gpu("8.7", "12.6", jetson=True)),
            "JetPack",
            "pip install|upgrade the driver",
        ),
    ],
    ids=["alpine", "trt-rtx", "arm-old-driver", "arm", "jetson"],
)
def test_only_what_exists_for_the_platform_is_advised(snapshot, words, never):
    advised = everything_advised(snapshot)
    assert words in advised
    assert [each for each in never.split("|") if each in advised] == []


@pytest.mark.parametrize(
    ("pins", "wanted"), [((), "numpy<2"), ((Pin("numpy>=2", "cv 5"),), "onnxruntime==1.19.2")]
)
def test_what_another_package_pins_decides_which_side_moves(pins, wanted):
    snapshot = environment("onnxruntime==1.17.3", "numpy==2.2.0", require=(), pins=pins)
    snapshot = replace(snapshot, runs=(run("error", "_ARRAY_API not found"),))
    assert installed(report_of(snapshot).plan.steps[0]) == [wanted]


def test_torchs_cuda_is_used_and_left_alone():
    wheels = ["cuda-runtime", "cublas", "cufft", "curand", "cuda-nvrtc"]
    nvidia = [f"nvidia-{name}-cu12==12.8.4" for name in wheels] + ["nvidia-cudnn-cu12==9.10.2.21"]
    pins = (Pin("nvidia-cudnn-cu12==9.10.2.21", "torch 2.8.0"),)
    packages = ("onnxruntime==1.32.0", "torch==2.8.0", *nvidia)
    steps = report_of(environment(*packages, gpu=gpu("8.9", "13.0"), pins=pins)).plan.steps
    assert installed(steps[0]) == ["onnxruntime-gpu==1.26.0"]
    assert "preload_dlls" in steps[1].summary


@pytest.mark.parametrize(
    ("lock", "add"),
    [("uv.lock", "uv add --project /app"), ("poetry.lock", "poetry add --directory /app")],
)
def test_a_project_is_told_all_that_makes_the_fix_last(lock, add):
    project = Project(f"/app/{lock}", "app", ("onnxruntime>=1.20",), ">=3.10")
    pins = (Pin("onnxruntime", "rembg 2"),)
    snapshot = environment("onnxruntime==1.32.0", gpu=gpu(), project=project, pins=pins)
    advised = everything_advised(snapshot)
    for words in (add, " remove ", "==1.26.0; python_version >=", 'preload = "ort"'):
        assert words in advised
    assert ("override-dependencies" in advised) == (lock == "uv.lock")


def test_an_image_gets_a_line_for_its_dockerfile():
    snapshot = environment(require=())
    report = report_of(replace(snapshot, target=replace(snapshot.target, root="/image")))
    assert "\n    RUN /app/.venv/bin/python -m pip install onnxruntime==" in format_report(report)


def test_an_embedded_python_is_filled_by_another_pythons_pip():
    snapshot = environment(require=(), has_pip=False, is_embedded=True)
    (step,) = report_of(snapshot).plan.steps
    assert step.command.startswith("py -m pip --python /app/.venv/bin/python install onnxruntime")


def test_two_fixes_of_one_variable_do_not_undo_each_other():
    snapshot = on_cpu("error", "", environment={"LD_LIBRARY_PATH": "/a:/b:/c"})
    fixes = (drop_entry_fix(snapshot, "LD_LIBRARY_PATH", entry) for entry in ("/a", "/b"))
    findings = [Finding("hang", "error", "observed", None, "", fixes=(fix,)) for fix in fixes]
    assert make_plan(snapshot, findings).steps[-1].command == "export LD_LIBRARY_PATH=/c"


@pytest.mark.parametrize("name", ["text", "json", "junit", "markdown", "html"])
def test_every_format_has_the_plan(name):
    text = format_report(report_of(environment(gpu=gpu())), name)
    assert ('"rehearsed": null' if name == "json" else "What to do") in text
    assert "Call onnxruntime.preload_dlls()".lower() in text.lower().replace("`onnx", "onnx")


def test_a_healthy_install_has_no_plan():
    assert report_of(environment("onnxruntime==1.32.0", require=())).plan is None


@pytest.mark.parametrize(("version", "is_told"), [("1.32.0", False), ("1.99.0", True)])
def test_a_release_newer_than_the_table_is_named_and_passes(version, is_told):
    report = report_of(environment(f"onnxruntime=={version}", require=()))
    assert report.verdict == "pass"
    assert any("table of releases" in gap.why for gap in report.not_checked) == is_told


@pytest.mark.parametrize(
    ("version", "platform", "is_bug"),
    [("1.21.0", ARM, True), ("1.22.0", ARM, False), ("1.21.0", LINUX, False)],
)
def test_a_known_bug_needs_its_release_and_its_platform(version, platform, is_bug):
    crashed = ProviderRun(CPU, "crash", ChildRun("crashed", crash=Crash("SIGILL")), "import")
    snapshot = environment(f"onnxruntime=={version}", require=(), platform=platform)
    snapshot = replace(snapshot, runs=(crashed,))
    assert (("error", "release-bug") in told(snapshot)) == is_bug
    if is_bug:
        assert installed(report_of(snapshot).plan.steps[0]) == ["onnxruntime==1.22.1"]
