"""NVIDIA's error numbers, from driver_types.h, cuda.h, cudnn_graph.h, cublas_api.h and nvml.h."""

from __future__ import annotations

import re

# The runtime API and the driver API share these numbers.
OUT_OF_MEMORY = 2
NOT_INITIALISED = 3
STUB_LIBRARY = 34
INSUFFICIENT_DRIVER = 35
NEEDS_NEWER_DRIVER = 36
DEVICE_UNAVAILABLE = 46
NO_DEVICE = 100
INVALID_DEVICE = 101
NO_KERNEL_IMAGE = 209
INVALID_PTX = 218
PTX_TOO_NEW = 222
SYSTEM_DRIVER_MISMATCH = 803
COMPAT_NOT_SUPPORTED = 804

NVML_NO_PERMISSION = 4
NVML_DRIVER_NOT_LOADED = 9
NVML_LIBRARY_NOT_FOUND = 12
NVML_VERSION_MISMATCH = 18

CUDA_ERRORS = {
    OUT_OF_MEMORY: "out of memory",
    NOT_INITIALISED: "initialisation failed",
    STUB_LIBRARY: "the driver library is a stub",
    INSUFFICIENT_DRIVER: "the driver is absent, or older than the runtime",
    NEEDS_NEWER_DRIVER: "the call needs a newer driver",
    DEVICE_UNAVAILABLE: "the device is busy or unavailable",
    98: "invalid device function",
    NO_DEVICE: "no device",
    INVALID_DEVICE: "no device has that number",
    200: "invalid kernel image",
    NO_KERNEL_IMAGE: "no code for this GPU",
    INVALID_PTX: "PTX failed to compile",
    221: "the PTX compiler library is missing",
    PTX_TOO_NEW: "the PTX is newer than the driver",
    223: "PTX compilation is turned off",
    304: "a call to the operating system failed",
    700: "illegal memory access",
    701: "too few resources for the launch",
    702: "the launch timed out",
    719: "the launch failed",
    801: "not supported",
    802: "the system is not ready",
    SYSTEM_DRIVER_MISMATCH: "the driver library and the kernel module differ",
    COMPAT_NOT_SUPPORTED: "forward compatibility is not supported on this GPU",
    805: "no connection to the MPS server",
    900: "not permitted while a stream is captured",
    901: "the stream capture was invalidated",
    999: "unknown error",
}
NVML_ERRORS = {
    1: "not initialised",
    3: "not supported",
    NVML_NO_PERMISSION: "no permission",
    6: "not found",
    NVML_DRIVER_NOT_LOADED: "the driver is not loaded",
    NVML_LIBRARY_NOT_FOUND: "the library is missing",
    13: "a function is missing",
    15: "the GPU is lost",
    16: "the GPU needs a reset",
    17: "blocked by the operating system",
    NVML_VERSION_MISMATCH: "the library and the kernel module differ",
    999: "unknown error",
}
# cuDNN 8 counts from 1 and cuDNN 9 from 1001, so one table serves both.
CUDNN_ERRORS = {
    1: "not initialised",
    2: "allocation failed",
    3: "bad parameter",
    4: "internal error",
    6: "this GPU is not supported",
    8: "execution failed",
    9: "not supported",
    11: "a library that it needs is missing",
    14: "its parts are of different releases",
    1001: "not initialised",
    1002: "its parts are of different releases",
    1008: "one of its parts failed to load",
    2000: "bad parameter",
    3000: "not supported",
    3005: "the driver is incompatible",
    3006: "the CUDA runtime is incompatible",
    3007: "this GPU is not supported",
    3008: "a library that it needs is missing",
    3009: "one of its parts is unavailable",
    4000: "internal error",
    4001: "compilation failed",
    4003: "host allocation failed",
    4004: "device allocation failed",
    5000: "execution failed",
    5001: "execution failed in the driver",
    5002: "execution failed in cuBLAS",
    5003: "execution failed in the CUDA runtime",
}
CUBLAS_ERRORS = {
    1: "not initialised",
    3: "allocation failed",
    7: "invalid value",
    8: "this GPU is not supported",
    11: "mapping error",
    13: "execution failed",
    14: "internal error",
    15: "not supported",
}
_TABLES = {"CUDA": CUDA_ERRORS, "NVML": NVML_ERRORS, "CUDNN": CUDNN_ERRORS, "CUBLAS": CUBLAS_ERRORS}
# What creating a handle, or its first use, can give on a full GPU.
FOR_WANT_OF_MEMORY = {"CUBLAS": {1, 3}, "CUDNN": {1, 2, 4, 1001, 4000, 4004}}

# A failed kernel launch is reported by name, not by number.
_NAMED = {
    "cudaErrorMemoryAllocation": OUT_OF_MEMORY,
    "cudaErrorInitializationError": NOT_INITIALISED,
    "cudaErrorStubLibrary": STUB_LIBRARY,
    "cudaErrorInsufficientDriver": INSUFFICIENT_DRIVER,
    "cudaErrorCallRequiresNewerDriver": NEEDS_NEWER_DRIVER,
    "cudaErrorDevicesUnavailable": DEVICE_UNAVAILABLE,
    "cudaErrorInvalidDeviceFunction": 98,
    "cudaErrorNoDevice": NO_DEVICE,
    "cudaErrorInvalidDevice": INVALID_DEVICE,
    "cudaErrorInvalidKernelImage": 200,
    "cudaErrorNoKernelImageForDevice": NO_KERNEL_IMAGE,
    "cudaErrorInvalidPtx": INVALID_PTX,
    "cudaErrorJitCompilerNotFound": 221,
    "cudaErrorUnsupportedPtxVersion": PTX_TOO_NEW,
    "cudaErrorJitCompilationDisabled": 223,
    "cudaErrorIllegalAddress": 700,
    "cudaErrorLaunchOutOfResources": 701,
    "cudaErrorLaunchTimeout": 702,
    "cudaErrorLaunchFailure": 719,
    "cudaErrorSystemNotReady": 802,
    "cudaErrorSystemDriverMismatch": SYSTEM_DRIVER_MISMATCH,
    "cudaErrorCompatNotSupportedOnDevice": COMPAT_NOT_SUPPORTED,
    "cudaErrorStreamCaptureUnsupported": 900,
    "cudaErrorStreamCaptureInvalidated": 901,
    "cudaErrorUnknown": 999,
}


def describe(api: str, number: int) -> str:
    """Such as "CUDA error 100 (no device)". `api` is CUDA, NVML, CUDNN or CUBLAS."""
    meaning = _TABLES[api].get(number)
    return f"{api} error {number}" + (f" ({meaning})" if meaning else "")


def failures_in(text: str, api: str = "CUDA") -> set[int]:
    """The error numbers of one API in what ORT printed or raised."""
    found = {int(number) for number in re.findall(rf"\b{api} failure (\d{{1,9}}):", text)}
    names = re.findall(r"cudaError[A-Za-z]+", text) if api == "CUDA" else []
    return found | {_NAMED[name] for name in names if name in _NAMED}
