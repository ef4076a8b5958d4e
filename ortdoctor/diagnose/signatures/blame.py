"""Who raised an error: the last one to leave its mark before the error's words.

A mark is something that only a failing library prints, such as a traceback's frame or the start of
an error. A mention of ORT in pip's output or in a warning is no mark.
"""

from __future__ import annotations

import re

from ortdoctor.diagnose.signatures.scan import Hit, Hits

ORT = "ORT"
KNOWN_TO_BE_ORT = Hit(0, 0, "", "", (), "", "")

# The text that these are searched in has no white space.
_ORT_MARK = re.compile(
    r"\[ONNXRuntimeError\]|\[[EF]:onnxruntime|onnxruntime::|EPError"
    r"|(?<![psh])(?<!ab)Ort(?:::|Exception)"  # not the end of import, sort, short or abort
    r"|onnxruntime[\\/.]+(?:capi|core|__init__|python|transformers|quantization|dll)"
    r"|onnxruntime_(?:src|pybind|providers|binding|inference)|libonnxruntime|onnxruntime4j"
    r"|onnxruntime-(?:node|web)[\\/]|ai\.onnxruntime|ML\.OnnxRuntime|(?:import|from)onnxruntime"
    r"|Load(?:model|library)from|CUD(?:A|NN)failure",
    re.IGNORECASE,
)
# NumPy fails on behalf of whoever imports it, and NVIDIA's wheels on behalf of whoever loads them.
_PACKAGE = r"-packages[\\/]+(?!onnxruntime|numpy|nvidia)(\w{2,40})[\\/]"
_OTHER_MARKS = (
    (re.compile(_PACKAGE + r'[^":]{0,150}\.(?:py(?:",line|:\d+in)|so[.\d]*:|dll")'), None),
    (re.compile(r"whileimporting(?!onnxruntime|_multiarray)(\w{2,40}):"), None),
    (re.compile(r"torch\.(?:cuda\.)?\w{0,30}Error|c10::|libtorch"), "torch"),
    (re.compile(r"dso_loader|Couldnotloaddynamiclibrary|tensorflow/\w+/"), "tensorflow"),
    (re.compile(r"[A-Z]:faster_whisper|ctranslate2|Detectedlanguage'"), "ctranslate2"),
    (re.compile(r"onnx\.onnx_cpp2py_export\."), "onnx"),
    (re.compile(r"cv2\.error|OpenCV\(\d"), "cv2"),
    (
        re.compile(
            r"cannotimportname'\w+'from'(?!onnx|numpy)(\w{2,40})[\w.]*'\([^)]{0,200}-packages"
        ),
        None,
    ),
    (re.compile(r"ggml[_-]cuda|llama_model_load"), "llama.cpp"),
)
# In Java and .NET, an exception from ORT has ORT's frames on top.
_MANAGED_FRAME = re.compile(r"[).]at(?!java\.|jdk\.|sun\.|System\.)[\w$]+(?:\.[\w$<>]+){2,}\(")
_CODE_FILE = re.compile(r"(?i)[\w+.-]\.(?:so(?![a-z])|dll|dylib|wasm|node(?!_))|-packages[\\/]")
# ORT itself, and the libraries that it or its providers load.
_NEAR_ORT = re.compile(
    r"(?i)onnx|(?<![a-z])ort[-_.]|lib(?:cu|nv|c\.so|c\+\+|stdc|gomp|hip|amdhip|roc|art\.)|Qnn"
    r"|cud(?:nn|art)|cu(?:blas|fft)|nvinfer|nvrtc|"
    r"zlibwapi|msvcp|vcruntime|ucrtbase|ntdll|kernelbase|DirectML"
    r"|openvino|MIOpen|migraphx|xrt_|numpy"
)
_TITLES = {
    "torch": "PyTorch",
    "tensorflow": "TensorFlow",
    "ctranslate2": "CTranslate2",
    "cv2": "OpenCV",
    "onnx": "the onnx package",
    "onnx_cpp2py_export": "the onnx package",
}


def raiser(hit: Hit) -> str | None:
    """`ORT`, the name of another library, or None where the text does not show it."""
    if _ORT_MARK.search(hit.text):
        return ORT
    return last_marked(hit.history + hit.text)


def last_marked(text: str) -> str | None:
    marks = [(match.end(), ORT) for match in _ORT_MARK.finditer(text)]
    for pattern, name in _OTHER_MARKS:
        marks += [(match.end(), name or match[1]) for match in pattern.finditer(text)]
    if not marks:
        return None
    _, name = max(marks)
    return _TITLES.get(name, name)


def is_anothers(hit: Hit, hits: Hits) -> bool:
    return KNOWN_TO_BE_ORT not in hits["ORT"] and raiser(hit) not in (ORT, None)


def may_be_orts(excerpt: str) -> bool:
    """False for a few lines that show another's mark, or only others' frames and files."""
    if last_marked(excerpt) not in (ORT, None):
        return False
    shows_code = _MANAGED_FRAME.search(excerpt) or _CODE_FILE.search(excerpt)
    return not shows_code or bool(_NEAR_ORT.search(excerpt))
