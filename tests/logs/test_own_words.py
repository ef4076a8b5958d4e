"""Readings that need no pattern for the message: whose words, which tool, which accelerator."""

import pytest

from maintenance.log_scores import explained
from ortdoctor.diagnose.signatures.phrases import phrases_in
from ortdoctor.output.log import render_log
from ortdoctor.output.style import Style
from tests.logs.test_answers import IN_ORT, IN_TORCH, STATUS, codes, first

OF_A_KERNEL = "Input X must have 3 dimensions only."
JVM = "SIGSEGV (0xb) at pc=0x1\n# Problematic frame:\n# C  [{}+0x5bc]  f()+0x17"


@pytest.mark.parametrize(
    ("message", "part", "code"),
    [
        (OF_A_KERNEL, "kernel", "model-node-fails"),
        ("Histogram has not been collected. Please run", "quantiser", "model-invalid"),
        ("TensorRT EP failed to set INT8 dynamic range.", "tensorrt", "model-node-fails"),
        ("resize (packed) does not support mode: 'nearest'", "webgl", "model-node-fails"),
    ],
)
def test_a_message_is_known_by_the_part_of_ort_that_has_it(message, part, code):
    assert next(phrases_in(message)).part == part
    assert first(message).code == code
    assert codes(IN_TORCH + message) == []


@pytest.mark.parametrize(
    "message",
    [
        "Cannot add a NOT NULL column with default value NULL",  # ORT holds a copy of SQLite
        "Expected all tensors to be on the same device, but found at least two devices",
        "operands could not be broadcast together with shapes (3,) (4,)",
    ],
)
def test_another_librarys_message_is_not_in_the_table(message):
    assert list(phrases_in(message)) == []


def test_its_own_words_in_a_warning_are_no_error():
    assert codes(f"[W:onnxruntime:, a.cc:1 f] {OF_A_KERNEL}") == [["harmless-message"]]


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("ITMS-90171: Invalid Bundle Structure - '{}.framework' is not permitted", "release-bug"),
        ("error NU1605: Detected package downgrade: {}", "dependency-mismatch"),
        ("Failed to list versions for com.microsoft.{0}:{0}-android", "no-build-available"),
        ("node_modules/{}-common/a.js\nModule parse failed: Unexpected token", "library-missing"),
        ("lib{}_mlas.a(a.o): relocation R_X86_64_PC32 against symbol", "symbol-unresolved"),
        ("{}_c_api.h:139:32: error: unknown type name 'x'", "api-version-mismatch"),
    ],
)
def test_a_tool_that_fails_on_ort_and_on_something_else(log, code):
    assert first(log.format("onnxruntime")).code == code
    assert codes(log.format("zlib")) == []


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("CANN failure 507013: x ; NPU=0", "CANN fails on this model"),
        ("[V:onnxruntime:, qnn_backend_manager.cc:2 Q] <E> Failed to load skel", "QNN cannot load"),
        ("Failed to execute 'constant' on 'MLGraphBuilder'", "WebNN fails on this model"),
    ],
)
def test_an_accelerator_is_known_by_its_own_words(log, said):
    assert first(log).summary.startswith(said)


def test_a_list_of_providers_blames_none_of_them():
    assert codes("Using ['OpenVINOExecutionProvider', 'CPUExecutionProvider']\nKeyError: 1") == []


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("TransportException: the peer has gone", None),
        ("OrtException: the peer has gone", "unexplained-error"),
        ("Failed to load dynamic library 'libtensorflowlite_c.so'", None),
        ("MissingMethodException\n at A.B.C()\n at Some.Other.Library.Call()", None),
        ("MissingMethodException\n at Microsoft.ML.OnnxRuntime.A.B()", "api-version-mismatch"),
        (JVM.format("libnd4jcpu.so"), "other-library-fails"),
        (JVM.format("libc.so.6"), "unexplained-crash"),
        (JVM.format("libonnxruntime.so"), "unexplained-crash"),
        ("SIGSEGV\n#1 libonnxruntime.so\n#2 __run_exit_handlers", "released-too-late"),
        (f"{IN_ORT}AttributeError: module 'onnx' has no attribute 'x'", "dependency-mismatch"),
        ("Error: x\n at ai.onnxruntime.Foo.bar(Foo.java:1)", "unexplained-error"),
        ("Ort::Env env(ORT_LOGGING_LEVEL_ERROR);", None),
    ],
)
def test_whose_an_excerpt_is(log, code):
    assert [group[0] for group in codes(log)] == [code] * bool(code)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("Load model from ~/m.onnx failed. File doesn't exist", "expand the ~"),
        (
            "size to read: 9 given file_length: 135 are out of bounds or can not be read in full",
            "LFS",
        ),
        ("This is an invalid model. Duplicate definition of name (data).", "data is defined twice"),
        ("Could not find an implementation for the node Mul(6)", "onnx.version_converter"),
        (
            "Unexpected input data type. Actual: (class onnxruntime::PrimitiveDataType<double>) , "
            "expected: (class onnxruntime::PrimitiveDataType<float>)",
            "feeds float64, and the model takes float32",
        ),
    ],
)
def test_a_detail_of_the_message_gives_a_fact_or_a_fix(message, said):
    finding = first(STATUS + message)
    lines = [*finding.evidence[1:], *(fix.summary for fix in finding.fixes)]
    assert any(said in line for line in lines)


@pytest.mark.parametrize(("end", "is_cut"), [("", True), ("KeyError: 'a'", False)])
def test_a_traceback_with_no_error_asks_for_its_end(end, is_cut):
    report = explained(f'Traceback (most recent call last):\n  File "a.py", line 1, in f\n{end}')
    assert ("paste its end" in render_log(report, Style())) == is_cut
