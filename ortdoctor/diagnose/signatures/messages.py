"""Messages that say by themselves what kind of fault there is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.host.confinement import NO_CPU_LIST, NO_THREAD
from ortdoctor.diagnose.rules.host.locales import NO_LOCALE
from ortdoctor.diagnose.rules.host.platform import REFUSED_STACK
from ortdoctor.diagnose.rules.host.processor import BASELINE
from ortdoctor.diagnose.rules.model.file import ESCAPES
from ortdoctor.diagnose.rules.native.impostor import NO_ENTRY_POINT
from ortdoctor.diagnose.rules.program.errors import BAD_INPUT, NO_MODEL_FILE, OLD_GENERATED_CODE
from ortdoctor.diagnose.rules.program.unlisted import LIST_DEMANDED
from ortdoctor.diagnose.rules.python.modules import NEEDS_NEWER_NUMPY, NEEDS_NUMPY_1
from ortdoctor.diagnose.rules.symptoms.unexplained import NO_MEMORY
from ortdoctor.diagnose.signatures.scan import Hits
from ortdoctor.diagnose.signatures.symptom import (
    CHECK,
    CHECK_MODEL,
    CHECK_PROGRAM,
    RUN,
    Reader,
    Symptom,
    check_command,
)
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.providers import CUDA

_EXTENSION = r"onnxruntime\.capi\.onnxruntime_pybind11_state"
_PLUGIN_API = "(?:register_execution_provider_library|get_ep_devices)'"


def _says(summary: str, causes: str, command: str = CHECK, advice: str = "") -> Symptom:
    return Symptom(summary, tuple(causes.split()), command=command, advice=advice)


MESSAGES: dict[str, Symptom] = {
    r"No module named '?onnxruntime(?![._])": _says(
        "Python finds no onnxruntime", "ort-not-installed files-damaged"
    ),
    rf"No module named '{_EXTENSION}'": _says(
        "ORT's package has no extension module that this Python can use",
        "python-mismatch wrong-architecture files-damaged package-shadowed",
    ),
    r"No module named 'onnxruntime\.capi'|partially initialized module 'onnxruntime'"
    r"|onnxruntime' is not a package|which is not ONNX Runtime": _says(
        "something other than an installed ORT answers `import onnxruntime`", "package-shadowed"
    ),
    r"module 'onnxruntime' has no attribute '(?:InferenceSession|SessionOptions|__version__"
    r"|get_available_providers|get_device|GraphOptimizationLevel)'"
    r"|cannot import name '(?:InferenceSession|SessionOptions|get_\w+)' from 'onnxruntime'": _says(
        "`import onnxruntime` gives a module with nothing in it",
        "files-damaged package-shadowed conflicting-packages",
    ),
    r"cannot import name '\w+' from 'onnxruntime\.capi\._pybind_state'": _says(
        "ORT's Python files ask for what its compiled module does not supply",
        "conflicting-packages files-damaged library-missing",
    ),
    r"The onnxruntime python package is not installed"
    r"|Unable to import dependency onnxruntime": replace(
        _says(
            "an application could not import ORT, and says this whatever the reason",
            "ort-not-installed msvc-runtime-too-old numpy-mismatch library-missing",
        ),
        vague=True,
    ),
    r"AttributeError: (?:type object 'TensorProto' has no attribute ')?(?:FLOAT[48]E\d|U?INT4)"
    r"|module 'onnx' has no attribute 'mapping'": _says(
        "the installed onnx lacks a name that its caller uses", "dependency-mismatch", RUN
    ),
    # Only names that every Python has, since others fail alike on a Python of the wrong age.
    r"module 'platform' has no attribute '(?:system|machine|python_implementation)'"
    r"|module 'logging' has no attribute 'getLogger'"
    r"|cannot import name '(?:Random|SystemRandom|randbits)' from '(?:random|secrets)'"
    r"|cannot import name 'EXACT_TOKEN_TYPES' from 'token'"
    r"|has the same name as the standard library module": _says(
        "a module of the standard library is not what its name says", "module-shadowed"
    ),
    OLD_GENERATED_CODE: _says(
        "a package holds code that was generated for an older protobuf", "dependency-mismatch", RUN
    ),
    r"Module did not self-register: '[^']{0,250}onnxruntime_binding\.node": _says(
        "Node cannot load ORT's binding a second time",
        "node-binding-reloaded",
        RUN,
        "Upgrade onnxruntime-node, or require it in the main thread before any worker starts.",
    ),
    r"Cannot find module '[^']{0,200}onnxruntime_binding\.node"
    r'|Could not dynamically require "[^"]{0,200}onnxruntime_binding\.node': _says(
        "Node does not find ORT's binding",
        "library-missing wrong-architecture",
        CHECK_PROGRAM,
        "A bundler leaves it behind unless onnxruntime-node is marked as external.",
    ),
    r"no onnxruntime(?:4j_jni)? in java\.library\.path": _says(
        "the jar has no ORT for this platform, and Java finds none",
        "wrong-architecture library-missing",
        CHECK_PROGRAM,
    ),
    r"Unable to load (?:shared library|DLL) 'onnxruntime": replace(
        _says(
            ".NET cannot load ORT",
            "library-missing wrong-architecture msvc-runtime-too-old symbol-version-missing",
            CHECK_PROGRAM,
        ),
        vague=True,
    ),
    f"{NO_ENTRY_POINT}|expected `OrtGetApiBase` to be present": _says(
        "what was loaded as ORT lacks its entry point",
        "files-damaged library-missing",
        CHECK_PROGRAM,
    ),
    LIST_DEMANDED: _says(
        "ORT refuses a session that names no provider",
        "providers-not-listed",
        RUN,
        "Pass providers=[...] to InferenceSession.",
    ),
    BAD_INPUT: _says("ORT refuses the inputs that it was given", "input-mismatch", RUN),
    NO_LOCALE: _says("a locale that the model needs is absent", "locale-missing", CHECK_MODEL),
    ESCAPES: _says(
        "the model's external data lies outside its folder", "model-unreadable", CHECK_MODEL
    ),
    r"CUDA error executing cudaSetDevice": _says(
        "CUDA cannot select the GPU", "session-after-fork devices-hidden driver-fails", RUN
    ),
    rf"module 'onnxruntime' has no attribute '{_PLUGIN_API}": _says(
        "this ORT is too old for plugin providers", "plugin-unsupported"
    ),
    r"module was compiled for Python 3": _says(
        "a module was built for another version of Python", "python-mismatch"
    ),
    NEEDS_NUMPY_1: _says(
        "a module that was built for NumPy 1 is loaded with NumPy 2",
        "numpy-mismatch",
        advice="ORT works with NumPy 2 from 1.19; before that, install 'numpy<2'.",
    ),
    NEEDS_NEWER_NUMPY: _says("a module was built for another NumPy", "numpy-mismatch"),
    r"No module named 'numpy'|import numpy failed": _says(
        "NumPy cannot be imported", "module-missing"
    ),
    BASELINE: _says("NumPy needs instructions that this processor lacks", "cpu-unsupported"),
    REFUSED_STACK: _says(
        "the loader refuses a library that asks for an executable stack", "executable-stack"
    ),
    r"undefined symbol: Provider_GetHost": _says(
        "a provider library was loaded by something other than ORT", "provider-linked-directly"
    ),
    r"The requested API version \[\d+\] is not available"
    r"|The given version \[\d+\] is not supported": _says(
        "the ORT library that was loaded is older than the caller needs",
        "api-version-mismatch library-shadowed",
        RUN,
    ),
    r"Invalid device ID: -?\d+": replace(
        _says("device_id names a GPU that is not visible", "devices-hidden", check_command(CUDA)),
        provider=CUDA,
    ),
    r"Driver/library version mismatch": _says(
        "NVIDIA's library and its kernel module differ", "driver-mismatch", check_command(CUDA)
    ),
    r"Failed to load dxcore\.dll": _says(
        "DirectML needs dxcore.dll, which this Windows lacks", "windows-too-old"
    ),
    r"no data transfer registered": _says(
        "data is bound to a device that the session has no provider for",
        "binding-device-mismatch",
        RUN,
    ),
    r"pthread_setaffinity_np failed": replace(
        _says(
            "ORT cannot pin its threads to the CPUs that it sees",
            "thread-affinity",
            RUN,
            "Set intra_op_num_threads, and ORT pins none.",
        ),
        warning=True,
    ),
    r"Parallel execution mode does not support the \w+ Execution Provider"
    r"|is not supported while using the DML Execution Provider": replace(
        _says("ORT turned off an option that the provider cannot use", "option-overridden", RUN),
        warning=True,
    ),
    r"symbol:? RegisterCustomOps": _says(
        "a library of custom operators has no RegisterCustomOps", "custom-ops-unloadable", RUN
    ),
    NO_THREAD: _says("a thread cannot be started", "threads-refused out-of-memory", RUN),
    NO_CPU_LIST: _says("ORT cannot read the list of processors", "cpu-info-missing"),
    NO_MEMORY: _says("memory ran out", "out-of-memory", RUN),
    r"Protobuf parsing failed|ModelProto does not have a graph|No graph was found in": _says(
        "the file is not a whole model", "model-unreadable", CHECK_MODEL
    ),
    r"External data path does not exist|cannot get file size|Invalid fd was supplied"
    r"|are out of bounds or can not be read in full": _says(
        "the model's external data is missing or cut short", "model-unreadable", CHECK_MODEL
    ),
    NO_MODEL_FILE: _says("the model file is not there", "model-unreadable"),
    r"max supported IR version|is till opset \d+": _says(
        "the model is newer than this ORT", "model-too-new", CHECK_MODEL
    ),
    r"This is an invalid model|INVALID_GRAPH :|is not a graph input, initializer"
    r"|the pre-allocated size does not match|source and destination buffer size mismatch": _says(
        "ORT finds the graph invalid", "model-invalid model-optimizer-fails", CHECK_MODEL
    ),
    r"Integer division by zero(?<!ZeroDivisionError: integer division by zero)"
    r"|Integer modulo by zero(?<!ZeroDivisionError: integer modulo by zero)": _says(
        "a node divides an integer by zero", "model-node-fails", CHECK_MODEL
    ),
    r"Conflicting session configuration|fallback to CPU EP has been explicitly disabled": _says(
        "the session's options forbid the CPU, which it needs", "option-causes-failure", RUN
    ),
    r"Exception during initialization": replace(
        _says(
            "ORT fails while it prepares the model",
            "model-optimizer-fails model-invalid model-node-fails",
            CHECK_MODEL,
        ),
        vague=True,
    ),
    r"Non-zero status code returned while running": replace(
        _says("a node of the model fails", "model-node-fails model-optimizer-fails", CHECK_MODEL),
        vague=True,
    ),
    **{
        provider.no_device_text: _says(f"{provider.title} finds no device", "no-device")
        for provider in reversed(providers.PROVIDERS)
        if provider.no_device_text
    },
}

# Any program may say these, so they count only in a log that names ORT. A hit has no spaces.
_EVERYDAY = re.compile(
    r"Invalid input name|Missing Input:|Model requires|This is an invalid model|Invalid device ID"
    r"|Exception during initialization|Conflicting session|Integer (division|modulo)"
    r"|cannot get file size|Invalid fd|No graph was found|No supported adapters"
    r"|your machine doesn't support".replace(" ", ""),
    re.IGNORECASE,
)
_PROVIDER = r"(\w{2,30}ExecutionProvider)"
_CLUES = {
    **{pattern: pattern for pattern in MESSAGES},
    "not built": rf"Specified provider '{_PROVIDER}' is not in available provider names",
    "not created": rf"Failed to create {_PROVIDER}|when using \[\(?'(?!CPU){_PROVIDER}",
}


def _read(hits: Hits) -> Iterator[Symptom]:
    for pattern, symptom in MESSAGES.items():
        if ours := [hit for hit in hits[pattern] if hits["ORT"] or not _EVERYDAY.match(hit.text)]:
            yield replace(symptom, hits=(ours[0],))
    for hit in hits["not built"]:
        (name,) = hit.groups
        yield Symptom(
            f"the ORT that was imported has no {providers.title(name)} provider",
            ("provider-not-in-build", "conflicting-packages"),
            (hit,),
            name,
            check_command(name),
        )
    for hit in hits["not created"]:
        (name,) = hit.groups
        yield Symptom(
            f"{providers.title(name)} did not start, and the session went on without it",
            ("silent-fallback",),
            (hit,),
            name,
            check_command(name),
            vague=True,
        )


READER = Reader(_CLUES, _read)
