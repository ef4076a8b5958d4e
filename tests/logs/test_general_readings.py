"""Errors that no signature knows. The messages follow the source of ORT and of GenAI."""

import io
import tarfile
import zipfile

import pytest

from tests.logs.test_answers import STATUS, codes, first

NODE = f"{STATUS}Non-zero status code returned while running Pad node. Name:'p' Status Message: "
DML = r"D:\a\onnxruntime\core\providers\dml\{}(1)\onnxruntime.dll!7FF: Exception(1) tid(4c) {} x"
CONFIG = "RuntimeError: Error encountered while parsing 'm/genai_config.json' JSON Error: "


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("Failed to allocate pinned buffer for external data loader.", "out-of-memory"),
        ("Gather Tind type not supported in this build.", "provider-not-in-build"),
        ("RegisterCustomOpsLibrary: Failed to load library", "custom-ops-unloadable"),
        ("Failed to load dynamic library foo", "library-missing"),
        ("Absolute path not allowed for external data location", "model-unreadable"),
        ("Invalid value for session option 'x'", "option-causes-failure"),
        ("Session was not initialized", "crash-in-application"),
        ("the moon is in the wrong phase", "unexplained-error"),
    ],
)
@pytest.mark.parametrize("start", [STATUS, "Error creating session: ", "Ort::Exception what(): "])
def test_the_words_of_an_unknown_message(start, message, code):
    assert first(start + message).code == code


def test_those_words_mean_nothing_from_another_program():
    assert codes("onnxruntime 1.22.0\nValueError: Invalid value for the option 'x'") == []


def test_a_node_is_not_blamed_on_an_option_or_a_file():
    assert first(NODE + "invalid option, file not found").code == "model-node-fails"
    assert "shapes" in first(NODE + "pads has the wrong rank").summary


@pytest.mark.parametrize(
    ("file", "number", "code"),
    [
        ("dml_provider_factory.cc", "80070057", "no-device"),
        ("MLOperatorAuthorImpl.cpp", "80070057", "model-node-fails"),
        ("dml_provider_factory.cc", "887A0004", "directml-too-old"),
        ("dml_provider_factory.cc", "887A002D", "library-missing"),
        ("dml_provider_factory.cc", "8007000E", "out-of-memory"),
    ],
)
def test_an_hresult_is_read_with_its_stage(file, number, code):
    assert [group[0] for group in codes(DML.format(file, number))] == [code]


@pytest.mark.parametrize(
    ("log", "provider"),
    [
        ("OpenVINOExecutionProvider is not available", "OpenVINO"),
        ("'CoreMLExecutionProvider' not found", "CoreML"),
        ("argument --execution-provider: invalid choice: 'rocm'", "ROCM"),
        ("RuntimeError: Unknown provider type: dml", "Dml"),
    ],
)
def test_any_provider_that_is_not_offered(log, provider):
    finding = first(log)
    assert finding.code == "provider-not-in-build"
    assert finding.provider == f"{provider}ExecutionProvider"


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (f'{CONFIG}model:decoder: Unknown value "window" at line 3', "model-too-new"),
        (f"{CONFIG}Expecting : at line 3", "model-unreadable"),
        ("max_length (9) cannot be greater than model context_length (8)", "option-causes-failure"),
        ("m = og.Model(path)\nRuntimeError: Failed to open weights.bin", "model-unreadable"),
        ("'struct Ort::Session' has no member named 'GetInputName'", "api-version-mismatch"),
        ("'struct Foo::Session' has no member named 'GetInputName'", None),
        ("Unknown provider type: postgres", None),
        ("CPUExecutionProvider not found", None),
    ],
)
def test_genai_and_callers(log, code):
    assert [group[0] for group in codes(log)] == [code] * bool(code)


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("Could not find an implementation for Trilu(14) node", "the operator is Trilu"),
        ("Got invalid dimensions for input: pixels for the", "the input is pixels"),
        ("Missing Input: mask", "the program does not feed mask"),
        ("cannot get file size: No such file [/m/a.onnx_data]", "the data file is a.onnx_data"),
    ],
)
def test_the_answer_names_what_the_error_is_about(message, fact):
    assert fact in first(STATUS + message).evidence


def test_what_another_command_reads(doctor, tmp_path):
    (tmp_path / "core").write_bytes(b"\x7fELF".ljust(16, b"\0") + b"\4\0")
    with zipfile.ZipFile(tmp_path / "bundle.zip", "w") as bundle:
        bundle.writestr("manifest.json", "{}")
        bundle.writestr("snapshot.json", "{}")
    with tarfile.open(tmp_path / "image.tar", "w") as image:
        for name in ("oci-layout", "index.json"):
            image.addfile(tarfile.TarInfo(name), io.BytesIO())
    for name, command in (("core", "check"), ("bundle.zip", "report"), ("image.tar", "check")):
        outcome = doctor("explain", name)
        assert (outcome.exit_code, f"`ortdoctor {command} {name}`" in outcome.stderr) == (2, True)
