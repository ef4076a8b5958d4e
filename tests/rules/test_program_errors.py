"""The errors of a program under `run`. The quoted messages are those of real cases."""

import json
from dataclasses import replace

import pytest

from fixtures.recipes.programs import program
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.linking import Closure, Link, Place
from ortdoctor.facts.snapshot.program import (
    ProgramError,
    ProgramFacts,
    Uncaught,
    VersionLack,
    WatchedProcess,
    WatchedSession,
)
from ortdoctor.facts.snapshot.python import Distribution
from ortdoctor.facts.snapshot.target import CPU
from tests.rules.snapshots import findings, on_cpu, run, told

TOOL = "onnxruntime.quantization"
OLD_ONNX = "AttributeError: type object 'TensorProto' has no attribute 'FLOAT8E4M3FN'"
DEMAND = "ValueError: Since ORT 1.9, you are required to explicitly set the providers parameter"
SYSTEM_COPY = "/lib/libstdc++.so.6"


def ran(exit_code=1, purpose=(), **fields):
    snapshot = on_cpu("works", "", program=ProgramFacts("python", exit_code, **fields))
    packages = (*snapshot.python.packages, Distribution("onnx", "1.13.1", "/env"))
    link = Link("libstdc++.so.6", "/env/ort.so", "found", chosen=Place(SYSTEM_COPY, "ld.so.cache"))
    return replace(
        snapshot,
        python=replace(snapshot.python, packages=packages),
        runtime=replace(snapshot.runtime, purpose=purpose),
        closures=(Closure("/env/ort.so", "runtime", links=(link,)),),
    )


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (Uncaught(OLD_ONNX, TOOL), "dependency-mismatch"),
        (Uncaught("AttributeError: FLOAT8E4M3FN", TOOL), "dependency-mismatch"),
        (
            Uncaught("TypeError: Descriptors cannot be created directly.", TOOL),
            "dependency-mismatch",
        ),
        (
            Uncaught("AttributeError: module 'sympy' has no attribute 'x'", TOOL),
            "unexplained-error",
        ),
        (Uncaught(OLD_ONNX), "dependency-mismatch"),
        (Uncaught("Fail: Failed to allocate memory for requested buffer"), "out-of-memory"),
    ],
)
def test_an_error_of_an_older_report_is_a_warning_if_the_program_succeeded(error, code):
    assert told(ran(uncaught=error)) == [("error", code)]
    assert told(ran(0, uncaught=error)) == [("warning", code)]


def test_no_package_is_guessed_from_a_modules_name():
    (finding,) = findings(
        ran(uncaught=Uncaught("ModuleNotFoundError: No module named 'cv2'", TOOL))
    )
    assert (finding.code, finding.fixes[0].command) == ("module-missing", None)


@pytest.mark.parametrize(
    ("lack", "expected"),
    [
        (VersionLack(SYSTEM_COPY, "CXXABI_1.3.15", "/a/jit.so", "/a/libstdc++.so.6"), 1),
        (VersionLack(SYSTEM_COPY, "CXXABI_1.3.15", "/a/jit.so"), 0),
        (VersionLack("/lib/libffi.so.8", "FFI_8", "/a/jit.so", "/a/libffi.so.8"), 0),
    ],
)
def test_load_order_is_blamed_for_a_library_of_orts_that_has_a_better_copy(lack, expected):
    assert told(ran(version_lack=lack)) == [("error", "library-shadowed")] * expected


UNLISTED = WatchedSession(1, registered=(CPU,))


@pytest.mark.parametrize(
    ("snapshot", "severity"),
    [
        (ran(sessions=(WatchedSession(1, error=DEMAND),), uncaught=Uncaught(DEMAND)), "error"),
        (ran(0, (CUDA,), sessions=(UNLISTED,)), "warning"),
        (ran(0, (CUDA,), sessions=(UNLISTED,), demanded=(CUDA,)), "error"),
        (ran(0, sessions=(UNLISTED,)), None),
        (
            ran(
                0,
                (CUDA,),
                sessions=(UNLISTED, WatchedSession(1, asked=(CUDA,), registered=(CUDA,))),
            ),
            None,
        ),
    ],
)
def test_a_session_with_no_list(snapshot, severity):
    assert told(snapshot) == [(severity, "providers-not-listed")] * bool(severity)


def test_a_session_that_asks_for_the_cpu_gets_only_a_note():
    snapshot = ran(0, (CUDA,), sessions=(replace(UNLISTED, asked=(CPU,)),))
    assert told(snapshot) == [("note", "accelerator-unused")]


@pytest.mark.parametrize(
    ("forked", "code"), [(True, "session-after-fork"), (False, "silent-fallback")]
)
def test_cuda_refuses_a_new_session(forked, code):
    reason = "RuntimeError: CUDA failure 3: initialization error"
    session = WatchedSession(2, asked=(CUDA,), registered=(CPU,), fallback_reason=reason)
    snapshot = ran(0, (CUDA,), sessions=(session,), processes=(WatchedProcess(2, forked=forked),))
    snapshot = replace(snapshot, runs=(run("works", provider=CUDA), *snapshot.runs))
    assert told(snapshot) == [("error", code)]


@pytest.mark.parametrize(
    "text",
    [
        "Fail: !model_path.empty() was false. model_path must not be empty.",
        "Fail: filesystem error: cannot get file size: No such file or directory [model.data]",
    ],
)
@pytest.mark.parametrize(
    ("fields", "is_blamed"),
    [
        ({}, True),
        ({"model": "/app/model.onnx"}, False),
        ({"options": {"session.model_external_initializers_file_folder_path": "/app"}}, False),
    ],
)
def test_a_model_from_memory_has_no_folder_for_its_weights(text, fields, is_blamed):
    session = WatchedSession(1, model_size=99, asked=(CPU,), error=text, **fields)
    error = ProgramError(1, "session", text, session=0, fatal=True)
    (finding,) = findings(ran(sessions=(session,), errors=(error,)))
    assert finding.code == "model-unreadable"
    assert ("from memory" in finding.summary) == (finding.confidence == "observed") == is_blamed


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("onnxruntime.InferenceSession('absent.onnx')", ["model-unreadable"]),
        ("session().run(None, ['private'])", ["wrong-call"]),
        (
            "try: session().run(None, {})\nexcept ValueError: raise KeyError('private')",
            ["input-mismatch"],
        ),
    ],
)
def test_only_orts_own_words_are_kept(body, codes, doctor, tmp_path):
    report = tmp_path / "report.json"
    assert doctor(program(tmp_path, body), "--format", "json", "-o", report).exit_code == 1
    assert [finding["code"] for finding in json.loads(report.read_text())["findings"]] == codes
    assert "private" not in report.read_text()
