"""ORT's table of C functions, called through ctypes."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_void_p
from typing import Any, Iterable

from .own_errors import TargetCall, from_target

# Each function's place in OrtApi, from onnxruntime_c_api.h, and the first API that has it.
SLOTS = {
    "GetErrorMessage": (2, 1),
    "CreateEnv": (3, 1),
    "DisableTelemetryEvents": (6, 1),
    "CreateSession": (7, 1),
    "CreateSessionFromArray": (8, 1),
    "Run": (9, 1),
    "CreateSessionOptions": (10, 1),
    "SetSessionExecutionMode": (13, 1),
    "EnableProfiling": (14, 1),
    "EnableMemPattern": (16, 1),
    "DisableMemPattern": (17, 1),
    "EnableCpuMemArena": (18, 1),
    "DisableCpuMemArena": (19, 1),
    "SetSessionLogVerbosityLevel": (21, 1),
    "SetSessionLogSeverityLevel": (22, 1),
    "SetSessionGraphOptimizationLevel": (23, 1),
    "SetIntraOpNumThreads": (24, 1),
    "SetInterOpNumThreads": (25, 1),
    "SessionGetOutputCount": (31, 1),
    "SessionGetOutputName": (37, 1),
    "CreateTensorAsOrtValue": (48, 1),
    "CreateTensorWithDataAsOrtValue": (49, 1),
    "IsTensor": (50, 1),
    "GetTensorMutableData": (51, 1),
    "FillStringTensor": (52, 1),
    "GetStringTensorDataLength": (53, 1),
    "GetStringTensorContent": (54, 1),
    "GetTensorElementType": (60, 1),
    "GetDimensionsCount": (61, 1),
    "GetDimensions": (62, 1),
    "GetTensorTypeAndShape": (65, 1),
    "CreateCpuMemoryInfo": (69, 1),
    "AllocatorFree": (76, 1),
    "GetAllocatorWithDefaultOptions": (78, 1),
    "ReleaseEnv": (92, 1),
    "ReleaseStatus": (93, 1),
    "ReleaseMemoryInfo": (94, 1),
    "ReleaseSession": (95, 1),
    "ReleaseValue": (96, 1),
    "ReleaseTensorTypeAndShapeInfo": (99, 1),
    "ReleaseSessionOptions": (100, 1),
    "GetAvailableProviders": (125, 4),
    "ReleaseAvailableProviders": (126, 4),
    "AddSessionConfigEntry": (130, 5),
    "SessionOptionsAppendExecutionProvider_ROCM": (153, 6),
    "SessionOptionsAppendExecutionProvider_TensorRT_V2": (170, 9),
    "CreateTensorRTProviderOptions": (171, 9),
    "UpdateTensorRTProviderOptions": (172, 9),
    "ReleaseTensorRTProviderOptions": (174, 9),
    "SessionOptionsAppendExecutionProvider_CUDA_V2": (204, 11),
    "CreateCUDAProviderOptions": (205, 11),
    "UpdateCUDAProviderOptions": (206, 11),
    "ReleaseCUDAProviderOptions": (208, 11),
    "SessionOptionsAppendExecutionProvider": (216, 12),
    "SessionOptionsAppendExecutionProvider_CANN": (220, 13),
    "CreateCANNProviderOptions": (221, 13),
    "UpdateCANNProviderOptions": (222, 13),
    "ReleaseCANNProviderOptions": (224, 13),
    "SessionOptionsAppendExecutionProvider_Dnnl": (239, 15),
    "CreateDnnlProviderOptions": (240, 15),
    "UpdateDnnlProviderOptions": (241, 15),
    "ReleaseDnnlProviderOptions": (243, 15),
    "GetBuildInfoString": (254, 15),
    "CreateROCMProviderOptions": (255, 16),
    "UpdateROCMProviderOptions": (256, 16),
    "ReleaseROCMProviderOptions": (258, 16),
    "SetDeterministicCompute": (273, 17),
    "SessionOptionsAppendExecutionProvider_OpenVINO_V2": (275, 17),
    "RegisterExecutionProviderLibrary": (301, 22),
    "GetEpDevices": (303, 22),
    "SessionOptionsAppendExecutionProvider_V2": (304, 22),
    "HardwareDevice_Type": (307, 22),
    "HardwareDevice_Vendor": (309, 22),
    "EpDevice_EpName": (312, 22),
    "EpDevice_EpVendor": (313, 22),
    "EpDevice_Device": (316, 22),
}

# On 32-bit Windows the whole API is __stdcall.
_PROTOTYPE: Any = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)


class OrtError(Exception):
    """The message of an OrtStatus."""


class Api:
    def __init__(self, library: Any) -> None:
        self._library = library
        with TargetCall():  # an impostor may answer with anything
            base = _table(_call(self._export("OrtGetApiBase"), c_void_p))
            self.version = decoded(_call(base[1], c_char_p))
        minor = re.match(r"\d+\.(\d+)", self.version)
        self.number = int(minor[1]) if minor else 1
        # Every API has the same table, whose length ORT does not check, so `has` does.
        self._slots = _table(_call(base[0], c_void_p, c_uint32(1)))
        if not self._slots:
            raise from_target(OrtError(f"ORT {self.version} does not offer its C API"))

    def has(self, name: str) -> bool:
        return self.number >= SLOTS[name][1]

    def value(self, name: str, result: Any, *arguments: Any) -> Any:
        """Calls a function that returns no status."""
        slot, since = SLOTS[name]
        if not self.has(name):
            raise from_target(
                OrtError(f"ORT {self.version} has no {name}, which came with 1.{since}")
            )
        return _call(self._slots[slot], result, *arguments)

    def call(self, name: str, *arguments: Any) -> None:
        self._check(self.value(name, c_void_p, *arguments))

    def get(self, name: str, *arguments: Any, kind: Any = c_void_p) -> Any:
        """Calls a function whose last argument receives its result."""
        result = kind()
        self.call(name, *arguments, ctypes.byref(result))
        return result

    def release(self, what: str, handle: c_void_p) -> None:
        self.value("Release" + what, None, handle)

    def call_export(self, name: str, *arguments: Any) -> None:
        self._check(_call(self._export(name), c_void_p, *arguments))

    def exports(self, name: str) -> bool:
        return hasattr(self._library, name)

    def _export(self, name: str) -> int | None:
        return ctypes.cast(getattr(self._library, name), c_void_p).value

    def _check(self, status: int | None) -> None:
        if status:
            message = decoded(self.value("GetErrorMessage", c_char_p, c_void_p(status)))
            self.release("Status", c_void_p(status))
            raise from_target(OrtError(message))


def decoded(text: bytes | None) -> str:
    return (text or b"").decode("utf-8", "replace")


def c_text(text: str) -> c_char_p:
    return c_char_p(text.encode("utf-8", "surrogateescape"))


def c_texts(texts: Iterable[str]) -> Any:
    encoded = [text.encode("utf-8", "surrogateescape") for text in texts]
    return (c_char_p * len(encoded))(*encoded)


def c_path(path: str) -> Any:
    return ctypes.c_wchar_p(path) if sys.platform == "win32" else c_char_p(os.fsencode(path))


def c_pairs(pairs: Any) -> tuple[Any, Any, c_size_t]:
    return c_texts(pairs), c_texts(pairs.values()), c_size_t(len(pairs))


def _table(address: int) -> Any:
    return ctypes.cast(address, ctypes.POINTER(c_void_p))


def _call(address: int | None, result: Any, *arguments: Any) -> Any:
    """A plain int is a C int; an array or a reference is a pointer."""
    values = [c_int(each) if isinstance(each, int) else each for each in arguments]
    kinds = [type(v) if isinstance(v, (c_int, c_size_t, c_uint32)) else c_void_p for v in values]
    return _PROTOTYPE(result, *kinds)(address)(*values)
