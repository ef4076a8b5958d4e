"""What a newcomer reads, in each format that is meant for people."""

import html
import re
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from ortdoctor.cli import commands
from ortdoctor.diagnose.rules.common.shell import command_fix, library_path_fix
from ortdoctor.diagnose.rules.libraries.phrases import product_names
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog.providers import CUDA, find
from ortdoctor.facts.report import Finding, Fix, Plan, ProviderResult
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.gpu import DriverCall, GpuFacts, GpuHost
from ortdoctor.facts.snapshot.model import ModelFacts, ModelRun
from ortdoctor.facts.snapshot.python import Pin, Project
from ortdoctor.facts.snapshot.runs import CanaryResult
from ortdoctor.facts.snapshot.target import CPU, Gap
from ortdoctor.output import html as page
from ortdoctor.output import junit, markdown, text
from ortdoctor.output.snippets import snippets
from ortdoctor.output.style import Style
from tests.ci.helpers import report_saying
from tests.plan.machines import environment, gpu, lacking_cuda
from tests.rules.snapshots import run
from tests.support.screens import JARGON, commands_shown

OPENVINO, TENSORRT = find("openvino").name, find("tensorrt").name
NO_GPU = GpuFacts(GpuHost(pci_gpus=0), DriverCall("finished", load_error="libcuda.so.1: not found"))
NOTE = Finding("library-off-path", "note", "observed", TENSORRT, "CUDA 12 is installed")
each_format = pytest.mark.parametrize("name", ["text", "markdown", "html", "junit"])


def rendered(report, name="text"):
    """Markdown is not redacted here, since that would diagnose an edited report again."""
    others = {"html": page.render, "junit": junit.render, "markdown": markdown.render_as_is}
    return others.get(name, text.render)(report, Style())


def words(report, name):
    """On one line, so that it does not matter where a sentence was wrapped."""
    return " ".join(html.unescape(rendered(report, name)).replace("`", "").split())


def verbose(report):
    return text.render(report, Style(verbose=True))


def in_project(snapshot, folder="/app", **target):
    return replace(snapshot, target=replace(snapshot.target, working_folder=folder, **target))


def with_a_note(verdict="fail"):
    report = report_saying("no cuDNN", verdict)
    errors = report.findings if verdict == "fail" else ()
    providers = (*report.providers, ProviderResult(TENSORRT, False, "fallback"))
    return replace(report, providers=providers, findings=(*errors, NOTE))


def test_the_parts_of_cudnn_are_not_counted_as_products():
    parts = ["libcudnn_ops.so.9", "libcudnn_graph.so.9"]
    cuda = ["libcudart.so.12", "libcublas.so.12"]
    assert product_names([*cuda, "libcudnn.so.9", *parts]) == ["CUDA 12", "cuDNN 9"]
    assert product_names(parts) == parts


@pytest.mark.parametrize("name", ["markdown", "html", "junit"])
def test_a_note_names_its_provider_apart_from_what_is_installed(name):
    said = words(with_a_note(), name)
    assert "concerns TensorRT" in said
    assert "for TensorRT" not in said


@pytest.mark.parametrize("verdict", ["fail", "pass"])
def test_a_provider_that_nobody_asked_for_is_behind_verbose(verdict):
    report = with_a_note(verdict)
    *body, closing = rendered(report).splitlines()
    assert "TensorRT" not in "".join(body)
    assert closing.endswith("-v (1 note on TensorRT)")
    assert "CUDA 12 is installed (concerns TensorRT)" in verbose(report)
    for name in ("markdown", "html"):
        assert NOTE.summary not in rendered(report, name).partition("<summary>Notes")[0]


@each_format
def test_a_missing_ort_is_called_not_installed(name):
    said = words(diagnose(environment(require=(CPU,))), name)
    assert "ONNX Runtime is not installed" in said
    assert re.findall(JARGON, said) == []


@each_format
def test_only_an_image_is_called_an_image(name):
    snapshot = lacking_cuda("1.22.0", 12, gpu=gpu())
    assert "image" not in words(diagnose(snapshot), name)
    assert "a fault of the image" in words(diagnose(in_project(snapshot, root="/image")), name)


@each_format
@pytest.mark.parametrize("change", [None, Change(preload_modules=("ort",))])
def test_only_a_fix_that_could_be_tried_is_called_untried(name, change):
    report = report_saying("no cuDNN")
    finding = replace(report.findings[0], fixes=(Fix("do this", change=change),))
    said = words(replace(report, findings=(finding,)), name)
    assert "do this" in said
    assert ("(not tried)" in said) == bool(change)


def on_openvino(nodes):
    """It takes two of the three canaries."""
    places = {"Add": CPU, "MatMul": OPENVINO, "Conv": OPENVINO}
    canaries = tuple(CanaryResult(name, True, nodes={at: 1}) for name, at in places.items())
    works = replace(run("works", provider=OPENVINO), canaries=canaries)
    model = ModelFacts(
        "/app/m.onnx", size=9, sha256="0", format="onnx", runs=(ModelRun(works, nodes=nodes),)
    )
    snapshot = environment("onnxruntime-openvino==1.24.1", require=(OPENVINO,))
    return diagnose(replace(snapshot, runs=(works, run("works")), model=model))


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_a_test_model_that_is_left_to_the_cpu_does_not_read_as_a_failure(name):
    said = words(on_openvino({OPENVINO: 1}), name)
    assert "2 test models ran correctly" in said
    assert "of 3" not in said


@each_format
@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ({OPENVINO: 1}, "all of it is on OpenVINO"),
        ({OPENVINO: 1, CPU: 2}, "it is on OpenVINO, except 2 nodes on CPU"),
    ],
)
def test_a_fused_model_is_not_called_one_node(name, nodes, expected):
    said = words(on_openvino(nodes), name)
    assert expected in said
    assert "1 node on" not in said


def test_a_long_install_is_left_to_the_fix_command():
    report = diagnose(in_project(environment("onnxruntime==1.32.0", gpu=gpu())))
    assert commands_shown(report) == ["ortdoctor fix --apply .venv --require cuda"]
    assert "    .venv/bin/python -m pip uninstall -y onnxruntime" in verbose(report)


def test_a_short_install_is_shown_as_it_is():
    report = diagnose(in_project(environment(require=())))
    (command,) = commands_shown(report)
    assert command.startswith(".venv/bin/python -m pip install onnxruntime==")
    assert report.plan.steps[0].command == f"/app/{command}"


@pytest.mark.parametrize("change", [{"scope": "static"}, {"options": {"a": "1"}}])
def test_the_fix_command_is_not_offered_where_it_would_check_something_else(change):
    snapshot = lacking_cuda("1.22.0", 12, gpu=gpu())
    report = diagnose(replace(snapshot, request=replace(snapshot.request, **change)))
    assert "pip install" in rendered(report)
    assert "ortdoctor fix" not in verbose(report)


@pytest.mark.parametrize("name", ["markdown", "html", "junit"])
def test_a_swap_of_packages_says_why_it_starts_by_installing(name):
    report = diagnose(in_project(environment("onnxruntime==1.32.0", gpu=gpu())))
    assert "it installs first, so that nothing is removed" in words(report, name)
    lines = rendered(report, name).splitlines()
    assert max(line.count("bin/python -m pip") for line in lines) == 1


def test_shell_and_toml_never_share_a_block():
    project = Project("/app/uv.lock", "app", ("onnxruntime",), ">=3.11")
    pins = (Pin("onnxruntime", "rembg 2"),)
    report = diagnose(environment("onnxruntime==1.32.0", gpu=gpu(), project=project, pins=pins))
    both = Fix("do both", "uv sync", code="[tool.uv]\nmanaged = true")
    report = replace(report, plan=Plan((*report.plan.steps, both)))

    fences = [x for x in MarkdownIt().parse(rendered(report, "markdown")) if x.type == "fence"]
    assert {fence.info for fence in fences if "[tool." in fence.content} == {"toml"}
    assert {fence.info for fence in fences if "uv add" in fence.content} == {"sh"}
    assert "<pre>uv sync</pre>" in rendered(report, "html")
    for name in ("text", "junit"):
        assert "uv sync and in the project: [tool.uv]" in words(report, name)


def test_the_advice_for_a_machine_with_a_gpu_keeps_the_gpu_package():
    snapshot = lacking_cuda("1.22.0", 12, gpu=NO_GPU)
    report = diagnose(replace(snapshot, request=replace(snapshot.request, require=())))
    said = words(report, "text")
    assert "Here, use the CPU package" in said
    assert "On a machine with a GPU: install NVIDIA's libraries; then call" in said


@pytest.mark.parametrize("before", ["", "/usr/local/lib"])
def test_folders_under_one_parent_are_added_by_a_loop_with_the_same_result(before):
    snapshot = environment()
    folders = [f"/Zoë's env/nvidia/{name}/lib" for name in ("cublas", "a b", "cudnn")]
    fix = spelt(snapshot, library_path_fix(snapshot, folders))
    (block,) = snippets(snapshot, fix)
    loop = "\n".join(block.lines)
    assert loop.count("nvidia") == 1
    for script in (loop, fix.command):
        shell = ["/bin/sh", "-c", f'{script}\nprintf %s "$LD_LIBRARY_PATH"']
        value = subprocess.check_output(shell, env={"LD_LIBRARY_PATH": before}, encoding="utf-8")
        assert value == ":".join(filter(None, [*folders, before]))


@pytest.mark.parametrize(
    ("path", "root", "shown"),
    [
        ("/app/bin/tool", None, "bin/tool"),
        ("/app/tool", None, "./tool"),
        ("/app/-rf/tool", None, "./-rf/tool"),
        ("/app2/tool", None, "/app2/tool"),
        ("/app/bin/tool", "/image", "/app/bin/tool"),
    ],
)
def test_a_shortened_path_still_names_the_same_file(path, root, shown):
    snapshot = in_project(environment(), root=root)
    (block,) = snippets(snapshot, spelt(snapshot, command_fix(snapshot, "", [path])))
    assert block.lines == [shown]


def test_what_was_not_checked_does_not_stand_beside_an_error():
    gap = Gap("that CUDA can compute", "no probe could be run", True, CUDA)
    report = report_saying("no cuDNN", not_checked=(gap,))
    assert gap.why not in rendered(report)
    assert "-v (1 thing not checked)" in rendered(report)
    assert gap.why in verbose(report)
    for name in ("markdown", "html"):
        shown, _, folded = rendered(report, name).partition("<summary>Notes")
        assert (gap.why in shown, gap.why in folded) == (False, True)
    (suite,) = JUnitXml.fromstring(rendered(report, "junit").encode())
    assert (suite.failures, suite.errors) == (1, 0)


@pytest.mark.parametrize(
    ("verdict", "gap"),
    [
        ("unknown", Gap("the model", "the deadline passed", required=True)),
        ("pass", Gap("the program's sessions", "ptrace was not used")),
        ("fail", Gap("--shrink", "nothing was written")),
        ("fail", Gap("what to do", "ortdoctor itself failed: KeyError")),
    ],
)
def test_a_gap_that_the_reader_must_know_of_is_shown(verdict, gap):
    assert gap.why in rendered(report_saying("x", verdict, not_checked=(gap,)))


def test_evidence_gives_way_before_the_report_outgrows_a_screen():
    report = report_saying("no cuDNN")
    evidence = tuple(f"fact {number} " + "word " * 60 for number in range(6))
    report = replace(report, findings=(replace(report.findings[0], evidence=evidence),))
    shown = rendered(report)
    assert len(shown.splitlines()) <= 24
    assert ("fact 0" in shown, "fact 5" in shown) == (True, False)
    assert "fact 5" in verbose(report)


@each_format
def test_an_error_with_no_known_fix_still_gives_one_thing_to_do(name):
    report = report_saying("it crashes")
    assert "No fix is known" not in words(report, name)
    report = replace(report, findings=(replace(report.findings[0], fixes=()),))
    assert "No fix is known. To ask for help, run ortdoctor bundle" in words(report, name)
    report = replace(report, findings=(replace(report.findings[0], code="model-node-fails"),))
    assert "Check the values and shapes that this node is given." in words(report, name)


@pytest.mark.parametrize("command", ["check", "run", "fix", "bundle"])
def test_help_puts_the_usual_options_first(command):
    shown = CliRunner().invoke(commands, [command, "--help"]).stdout
    usual, _, rest = shown.partition("With a model:")
    assert "--require PROVIDERS" in usual
    assert "--rtol" in rest
    assert ("--static" in shown) == (command in ("check", "bundle"))
