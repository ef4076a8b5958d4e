"""Whole families of errors, in the words of each binding's source, and their near misses."""

import pytest

from ortdoctor.diagnose.pasted_log import diagnose_log
from tests.logs.test_answers import IN_TORCH, codes, first

FILLER = "the server handled one more request\n" * 50


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("Shape [1, 3], requires 3 elements but the buffer has 2 elements.", "input-mismatch"),
        ("TypeError: A float32 tensor's data must be type of Float32Array", "input-mismatch"),
        ("File at `m.onnx` does not exist", "model-unreadable"),
        ("cannot pickle 'onnxruntime.capi.onnxruntime_pybind11_state.X'", "session-after-fork"),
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
    ["no kernel image is available", "pointer being freed was not allocated", "Invalid input name"],
)
def test_common_words_count_only_in_an_excerpt(message):
    assert "does not mention ORT" in first(message).evidence[-1]
    assert codes(FILLER + message) == []
    assert codes(IN_TORCH + message) == []


def test_the_end_of_a_long_log_is_read_for_every_family():
    pieces = [FILLER * 150] * 6 + ["File at `m.onnx` does not exist\n"]
    ((finding,),) = diagnose_log(pieces).groups
    assert finding.evidence[0].startswith("line 45001: ")


def test_cuda_10_has_no_wheels_to_install():
    finding = first("onnxruntime/capi: libcublas.so.10: cannot open shared object file")
    assert "CUDA 10" in finding.fixes[0].summary
    assert finding.fixes[0].command is None
