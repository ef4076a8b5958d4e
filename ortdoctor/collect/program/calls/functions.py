"""The functions of the C API that are followed, and what each does with its parameters.

Source: onnxruntime_c_api.h. A parameter is written as its name. The names in `TYPES` are objects,
which may be null only if `?` follows. `>` marks where a new object is returned, and `&` where one
is lent.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

TYPES = {
    "env": "OrtEnv",
    "session": "OrtSession",
    "options": "OrtSessionOptions",
    "run_options": "OrtRunOptions",
    "value": "OrtValue",
    "binding": "OrtIoBinding",
    "memory": "OrtMemoryInfo",
    "allocator": "OrtAllocator",
    "type_info": "OrtTypeInfo",
    "shape_info": "OrtTensorTypeAndShapeInfo",
    "domain": "OrtCustomOpDomain",
}
# Programs make few of these, so they are followed for as long as the program runs.
LASTING = ("env", "session", "options", "domain")
APPEND = "SessionOptionsAppendExecutionProvider"
RUNS = ("Run", "RunAsync", "RunWithBinding")

_PAIRS = "keys values count"
_FEED = "session run_options? input_names inputs input_count output_names output_count outputs"
# Called while a program sets up its sessions.
_SETUP = {
    "CreateEnv": "level name >env",
    "CreateEnvWithCustomLogger": "logger data level name >env",
    "CreateEnvWithGlobalThreadPools": "level name pools >env",
    "CreateEnvWithCustomLoggerAndGlobalThreadPools": "logger data level name pools >env",
    "CreateEnvWithOptions": "settings >env",
    "ReleaseEnv": "env?",
    "CreateSession": "env path options? >session",
    "CreateSessionWithPrepackedWeightsContainer": "env path options? weights >session",
    "CreateSessionFromArray": "env bytes size options? >session",
    "CreateSessionFromArrayWithPrepackedWeightsContainer": (
        "env bytes size options? weights >session"
    ),
    "ReleaseSession": "session?",
    "CreateSessionOptions": ">options",
    "CloneSessionOptions": "options >options",
    "ReleaseSessionOptions": "options?",
    "SetSessionExecutionMode": "options setting",
    "SetSessionGraphOptimizationLevel": "options setting",
    "SetIntraOpNumThreads": "options setting",
    "SetInterOpNumThreads": "options setting",
    "EnableMemPattern": "options",
    "DisableMemPattern": "options",
    "EnableCpuMemArena": "options",
    "DisableCpuMemArena": "options",
    "AddSessionConfigEntry": "options key text",
    "CreateCustomOpDomain": "name >domain",
    "AddCustomOpDomain": "options domain",
    "ReleaseCustomOpDomain": "domain?",
    "RegisterCustomOpsLibrary": "options narrow_path handle",
    "RegisterCustomOpsLibrary_V2": "options path",
    "RegisterExecutionProviderLibrary": "env name path",
    APPEND: f"options name {_PAIRS}",
    f"{APPEND}_V2": f"options env devices device_count {_PAIRS}",
    f"{APPEND}_OpenVINO_V2": f"options {_PAIRS}",
    f"{APPEND}_VitisAI": f"options {_PAIRS}",
    "SessionOptionsSetEpSelectionPolicy": "options policy",
    "SessionOptionsSetEpSelectionPolicyDelegate": "options delegate data",
    "EpDevice_EpName": "device",
}
for _name in "CUDA_V2", "TensorRT_V2", "MIGraphX", "OpenVINO":
    _SETUP[f"{APPEND}_{_name}"] = "options struct"
for _name in "CUDA", "TensorRT", "ROCM", "CANN", "Dnnl":
    _SETUP[f"{APPEND}_{_name}"] = "options struct"
    _SETUP[f"Create{_name}ProviderOptions"] = "out"
    _SETUP[f"Update{_name}ProviderOptions"] = f"struct {_PAIRS}"

# These may be called for every inference.
_FREQUENT = {
    "GetApi": "version",
    "Run": _FEED,
    "RunAsync": f"{_FEED} callback data",
    "RunWithBinding": "session run_options? binding",
    "SessionGetInputCount": "session out",
    "SessionGetOutputCount": "session out",
    "SessionGetInputName": "session index allocator out",
    "SessionGetOutputName": "session index allocator out",
    "SessionGetInputTypeInfo": "session index >type_info",
    "SessionGetOutputTypeInfo": "session index >type_info",
    "SessionGetOverridableInitializerTypeInfo": "session index >type_info",
    "SessionGetModelMetadata": "session out",
    "SessionEndProfiling": "session allocator out",
    "CreateRunOptions": ">run_options",
    "RunOptionsSetTerminate": "run_options",
    "ReleaseRunOptions": "run_options?",
    "CreateMemoryInfo": "name kind id memory_type >memory",
    "CreateMemoryInfo_V2": "name device_type vendor id memory_type alignment kind >memory",
    "CreateCpuMemoryInfo": "kind memory_type >memory",
    "GetTensorMemoryInfo": "value &memory",
    "ReleaseMemoryInfo": "memory?",
    "GetAllocatorWithDefaultOptions": "&allocator",
    "CreateAllocator": "session memory >allocator",
    "ReleaseAllocator": "allocator?",
    "CreateTensorAsOrtValue": "allocator shape rank element_type >value",
    "CreateTensorWithDataAsOrtValue": "memory buffer size shape rank element_type >value",
    "CreateValue": "parts count kind >value",
    "GetValue": "value index allocator >value",
    "IsTensor": "value out",
    "GetTensorMutableData": "value out",
    "GetTensorData": "value out",
    "GetTypeInfo": "value >type_info",
    "GetTensorTypeAndShape": "value >shape_info",
    "ReleaseValue": "value?",
    "CastTypeInfoToTensorInfo": "type_info &shape_info",
    "ReleaseTypeInfo": "type_info?",
    "GetTensorElementType": "shape_info out",
    "GetDimensionsCount": "shape_info out",
    "GetDimensions": "shape_info out count",
    "GetTensorShapeElementCount": "shape_info out",
    "ReleaseTensorTypeAndShapeInfo": "shape_info?",
    "CreateIoBinding": "session >binding",
    "BindInput": "binding name value",
    "BindOutput": "binding name value",
    "BindOutputToDevice": "binding name memory",
    "GetBoundOutputValues": "binding allocator out count",
    "ClearBoundInputs": "binding",
    "ClearBoundOutputs": "binding",
    "ReleaseIoBinding": "binding?",
}
# Programs ask the other functions questions to which an error is an ordinary answer.
_ERRORS_MATTER = ("Run", "Bind", "CreateTensor", "CreateAllocator", "CreateMemoryInfo")


class Function(NamedTuple):
    places: dict[str, int]  # of the parameters, by name. That of a returned object is "result"
    takes: tuple[str, ...] = ()  # objects
    optional: tuple[str, ...] = ()
    gives: str | None = None
    lends: bool = False
    releases: bool = False
    is_frequent: bool = False
    returns_status: bool = False
    errors_matter: bool = False


def _parsed(name: str, parameters: str, is_frequent: bool) -> Function:
    words = parameters.split()
    result = next((word for word in words if word[0] in ">&"), None)
    names = ["result" if word == result else word.rstrip("?") for word in words]
    releases = name.startswith("Release")
    returns_status = not name.startswith(("Release", "ClearBound", "GetApi", "EpDevice_"))
    return Function(
        places={name: place for place, name in enumerate(names)},
        takes=tuple(name for name in names if name in TYPES),
        optional=tuple(word[:-1] for word in words if word.endswith("?")),
        gives=result and result[1:],
        lends=bool(result and result[0] == "&"),
        releases=releases,
        is_frequent=is_frequent,
        returns_status=returns_status,
        errors_matter=returns_status and (not is_frequent or name.startswith(_ERRORS_MATTER)),
    )


FOLLOWED = {
    **{name: _parsed(name, parameters, False) for name, parameters in _SETUP.items()},
    **{name: _parsed(name, parameters, True) for name, parameters in _FREQUENT.items()},
}
# The library exports these beside its table, one for each provider of an older kind.
EXPORT_PREFIX = f"Ort{APPEND}_"
_EXPORT = _parsed(EXPORT_PREFIX, "options device_id", False)
_UNKNOWN = Function({})


@cache
def described(name: str) -> Function:
    return _EXPORT if name.startswith(EXPORT_PREFIX) else FOLLOWED.get(name, _UNKNOWN)
