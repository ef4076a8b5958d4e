"""Whole families of errors, in the words of each binding's source, and their near misses."""

import pytest

from ortdoctor.diagnose.pasted_log import diagnose_log
from tests.logs.test_answers import IN_ORT, IN_TORCH, codes, first

NO_BUILD = "no-build-available"
IN_PROGRAM = "crash-in-application"
WARNED = "[W:onnxruntime:, a.cc:1 f] the folder exists\n"
FILLER = "the server handled one more request\n" * 50


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("Shape [1, 3], requires 3 elements but the buffer has 2 elements.", "input-mismatch"),
        ("TypeError: A float32 tensor's data must be type of Float32Array", "input-mismatch"),
        ("File at `m.onnx` does not exist", "model-unreadable"),
        ("cannot pickle 'onnxruntime.capi.onnxruntime_pybind11_state.X'", "wrong-call"),
        ("2 files found with path 'lib/x86/libonnxruntime.so'", "conflicting-packages"),
        ("ld: skipping incompatible lib/libonnxruntime.so", "wrong-architecture"),
        ("onnxruntime/core/a.cc:1:2: error: x\nmake: *** [all] Error 2", "no-build-available"),
        ("libonnxruntime.dylib: files have different Team IDs", "signature-invalid"),
        ("Exception: Incomplete symbolic shape inference", "model-invalid"),
        ("CUDA failure 716: misaligned address", "model-node-fails"),
        ("MIOPEN failure 7: unknown ; expr=miopenCreate(&handle)", "gpu-unsupported"),
        ("onnx runtime error 3: no model", "model-unreadable"),
        ("[ONNXRuntimeError] : 9 : NOT_IMPL", "model-node-fails"),
        ("[ONNXRuntimeError] : 1 : FAIL : bfc_arena.cc:376 void* onnxr", "out-of-memory"),
        ("[E:onnxruntime:Default, provider_bridge_ort.cc:1 Try", "library-missing"),
        ("ValueError: This ORT build has ['CUDAExec", "providers-not-listed"),
        ("All nodes placed on [CPUExecutionProvider]. Number of nodes: 3", None),
        ("Could not download onnxruntime for this host", "no-build-available"),
        ("ONNX: falling back to the CPU", "silent-fallback"),
        ("Error loading the ONNX model", "model-unreadable"),
        ("ONNX inference failed", "input-mismatch"),
        ("error CS0246: The type or namespace name 'InferenceSession' is", "ort-not-installed"),
        ("error CS0246: The type or namespace name 'JsonConvert' is", None),
        ("'SessionOptions' does not contain a definition for 'X'", "api-version-mismatch"),
        ("'String' does not contain a definition for 'X'", None),
        ("error: package ai.onnxruntime does not exist", "ort-not-installed"),
        ("ld: framework not found onnxruntime", "ort-not-installed"),
        ("Failed to lookup symbol 'OrtGetApiBase'", "library-missing"),
        ("builder for '/nix/store/x-onnxruntime-1.18.1.drv' failed", "no-build-available"),
        ("builder for '/nix/store/x-zlib-1.3.drv' failed", None),
        ("npm error path /a/node_modules/onnxruntime-node\nnpm error command failed", NO_BUILD),
        ("npm error path /a/node_modules/sharp\nnpm error command failed", None),
        ("HTTP error 404 while getting https://a/onnxruntime_gpu-1.whl", NO_BUILD),
        ("Failed to initialize ORT", "library-missing"),
        ("Failed to initialize EXPORT", None),
        ("onnxruntime is not supported on this platform", NO_BUILD),
        ("Permission denied: '/a/model.onnx'", "file-unreadable"),
        ("ONNX Runtime needs cuDNN, which was not found", "library-missing"),
        ("The ONNX model is corrupted", "model-unreadable"),
        ("ONNX operator GridSample is not supported", "model-node-fails"),
        ("ONNX output is NaN", "wrong-result"),
        ("onnxruntime failed with code 6", "unexplained-error"),
        ('generic_type: type "OrtDevice" is already registered!', "several-orts"),
        ('generic_type: type "Device" is already registered!', None),
        ("The procedure entry point OrtGetApiBase could not be located", "library-shadowed"),
        (f"{WARNED}terminate called after throwing an instance of 'std::x'", IN_PROGRAM),
        ("terminate called after throwing an instance of 'std::out_of_range'", None),
        ("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : cuda_call.cc:1 onnxr", "driver-missing"),
        ("Ort::Exception what(): shape.Size() must >=0", "input-mismatch"),
        ('File "onnxruntime/tools/ci_build/build.py", line 2, in main', NO_BUILD),
        ("Axis 3 has mismatched dimensions of 15 and 16", "model-node-fails"),
        ("undefined reference to `OrtCreateEnv'", "library-missing"),
        ("TypeError: t._OrtGetLastError is not a function", "library-mixed"),
        ("TypeError: t._render is not a function", None),
        ("3: 0x7ff6 - ort::environment::Environment::new", "library-missing"),
        ("INFO ort::environment: created", None),
        ("33220496", "out-of-memory"),
        ("handled 33220496", None),
        ("Step error: the command returned non-zero status 1", None),
        ("model.onnx loaded\nWARNING cache entry not found", None),
        ("try:\n    import onnxruntime\nexcept ImportError:", None),
        ("error: 'Orthogonal' was not declared in this scope", None),
        ("src/a.cc:1:2: error: x\nmake: *** [all] Error 2", None),
        ("Loaded the ONNX model in 2 s", None),
        ("torch.onnx.export: failed to load model", None),
        ("RuntimeError: CUDA error: no kernel image is available", None),
        ("Skipping onnxruntime-gpu as it is not installed.", None),
    ],
)
def test_a_family_and_its_near_miss(log, code):
    assert [group[0] for group in codes(log)] == [code] * bool(code)


@pytest.mark.parametrize(
    "message",
    [
        "no kernel image is available",
        "pointer being freed was not allocated",
        "Model requires 2 inputs",
    ],
)
def test_common_words_count_only_in_an_excerpt(message):
    assert "does not mention ORT" in first(message).evidence[-1]
    assert codes(FILLER + message) == []
    assert codes(IN_TORCH + message) == []


@pytest.mark.parametrize(
    "message",
    ["ValueError: Invalid input name: email", "Error: invalid input 'abc'", "Missing input: user"],
)
def test_any_programs_words_need_a_mention_of_ort(message):
    assert codes(message) == []
    assert codes(IN_ORT + message)[0][0] == "input-mismatch"


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        ("Input shape:{1,3}, requested shape:{2,2}", "shape {1,3}, and the graph asks for {2,2}"),
        ("broadcast an axis by a dimension other than 1. 5 by 6", "size 5 meets one of size 6"),
        ("Failed to allocate memory for requested buffer of size 4294967296", "4,096 MiB"),
        ("Failed to allocate memory for requested buffer of size 8", "in the Add node 'a'"),
    ],
)
def test_the_answer_has_the_sizes_and_the_node(message, fact):
    node = "Non-zero status code returned while running Add node. Name:'a' Status Message: "
    assert any(fact in line for line in first(node + message).evidence[1:])


def test_the_end_of_a_long_log_is_read_for_every_family():
    pieces = [FILLER * 150] * 6 + ["File at `m.onnx` does not exist\n"]
    ((finding,),) = diagnose_log(pieces).groups
    assert finding.evidence[0].startswith("line 45001: ")


def test_cuda_10_has_no_wheels_to_install():
    finding = first("onnxruntime/capi: libcublas.so.10: cannot open shared object file")
    assert "CUDA 10" in finding.fixes[0].summary
    assert finding.fixes[0].command is None
