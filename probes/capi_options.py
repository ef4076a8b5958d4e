"""Session options and providers, as ORT's C API takes them."""

from __future__ import annotations

import os
from ctypes import c_void_p
from typing import Any, Mapping

from .capi import Api, c_pairs, c_path, c_text
from .own_errors import TargetCall

_APPEND = "SessionOptionsAppendExecutionProvider"
_SETTERS = {
    "execution_mode": "SetSessionExecutionMode",
    "graph_optimization_level": "SetSessionGraphOptimizationLevel",
    "use_deterministic_compute": "SetDeterministicCompute",
    "intra_op_num_threads": "SetIntraOpNumThreads",
    "inter_op_num_threads": "SetInterOpNumThreads",
    "log_severity_level": "SetSessionLogSeverityLevel",
    "log_verbosity_level": "SetSessionLogVerbosityLevel",
}
_SWITCHES = {"enable_mem_pattern": "MemPattern", "enable_cpu_mem_arena": "CpuMemArena"}
# Providers that have a struct of options: the struct's name, and the function that takes it.
_STRUCTS = {
    "CUDA": ("CUDA", "_CUDA_V2"),
    "Tensorrt": ("TensorRT", "_TensorRT_V2"),
    "ROCM": ("ROCM", "_ROCM"),
    "Dnnl": ("Dnnl", "_Dnnl"),
    "CANN": ("CANN", "_CANN"),
}
_SPELLINGS = {
    "Dml": "DML",
    "Xnnpack": "XNNPACK",
    "WebGpu": "WebGPU",
    "NvTensorRTRTX": "NvTensorRtRtx",
}


def set_option(api: Api, settings: c_void_p, key: str, value: Any) -> None:
    if key in _SETTERS:
        api.call(_SETTERS[key], settings, value)
    elif key in _SWITCHES:
        api.call(("Enable" if value else "Disable") + _SWITCHES[key], settings)
    elif key == "enable_profiling":
        if value:  # a name below the null device cannot be created, so no file is left
            api.call("EnableProfiling", settings, c_path(os.path.join(os.devnull, "profile")))
    elif key == "disabled_optimizers":
        entry = "optimization.disable_specified_optimizers"
        set_option(api, settings, entry, value.replace(",", ";"))
    elif key == "enable_mem_reuse":
        if not value:
            raise NotImplementedError("ORT's C API cannot turn enable_mem_reuse off")
    else:
        api.call("AddSessionConfigEntry", settings, c_text(key), c_text(value))


def append_provider(api: Api, settings: c_void_p, name: str, options: Mapping[str, str]) -> None:
    prefix = name.replace("ExecutionProvider", "")
    spelling = _SPELLINGS.get(prefix, prefix)
    export = f"Ort{_APPEND}_{spelling}"
    if prefix in _STRUCTS and api.has(f"Create{_STRUCTS[prefix][0]}ProviderOptions"):
        _append_struct(api, settings, *_STRUCTS[prefix], options)
    elif prefix == "OpenVINO" and api.has(_APPEND + "_OpenVINO_V2"):
        api.call(_APPEND + "_OpenVINO_V2", settings, *c_pairs(options))
    elif prefix != "OpenVINO" and api.exports(export) and set(options) <= {"device_id"}:
        with TargetCall():  # ORT refuses such a value too
            device = int(options.get("device_id", 0))
        api.call_export(export, settings, device)
    else:
        api.call(_APPEND, settings, c_text(spelling), *c_pairs(options))


def _append_struct(
    api: Api, settings: c_void_p, struct: str, append: str, options: Mapping[str, str]
) -> None:
    values = api.get(f"Create{struct}ProviderOptions")
    try:
        if options:
            api.call(f"Update{struct}ProviderOptions", values, *c_pairs(options))
        api.call(_APPEND + append, settings, values)
    finally:
        api.release(f"{struct}ProviderOptions", values)
