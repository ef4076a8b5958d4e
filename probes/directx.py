"""Lists the display adapters, and tries on each what ORT's DirectML provider does."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_uint32, c_void_p
from typing import Any, Mapping

from .events import emit

if sys.platform != "win32":
    raise ImportError("for Windows only")

_SEARCH_SYSTEM32 = 0x800
_SOFTWARE_ADAPTER = 2
_BASIC_RENDER_DRIVER = (0x1414, 0x8C)
_DIRECT3D_11_0 = 0xB000
_DIRECTML_5_0 = 0x5000  # the feature level that ORT asks for
_MOST_ADAPTERS = 64
# Slots in the COM tables of IDXGIFactory1 and IDXGIAdapter1.
_ENUM_ADAPTERS, _CHECK_INTERFACE_SUPPORT, _GET_DESCRIPTION = 12, 9, 10


def _guid(text: str) -> bytes:
    parts = [bytes.fromhex(part) for part in text.split("-")]
    return b"".join([part[::-1] for part in parts[:3]] + parts[3:])


_IDXGI_FACTORY = _guid("770aae78-f26f-4dba-a829-253c83d1b387")
_IDXGI_DEVICE = _guid("54ec77fa-1377-44e6-8c32-88fd5f44c84c")
_ID3D12_DEVICE = _guid("189819f1-1db6-4b57-be54-1821339b85f7")
_IDML_DEVICE = _guid("6dbd6437-96fd-423f-a98c-ae5e7c2a573f")


class _Description(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_wchar * 128),
        ("vendor", c_uint32),
        ("device", c_uint32),
        ("subsystem_and_revision", c_uint32 * 2),
        ("video_memory", ctypes.c_size_t),
        ("system_memory", ctypes.c_size_t * 2),
        ("luid", c_uint32 * 2),
        ("flags", c_uint32),
    )


def main(request: Mapping[str, Any]) -> None:
    dlls = {name: _load(name, _SEARCH_SYSTEM32) for name in ("dxgi.dll", "d3d12.dll", "dxcore.dll")}
    emit("dlls", missing=[name for name, dll in dlls.items() if dll is None])
    dxgi, factory = dlls["dxgi.dll"], c_void_p()
    if dxgi is None:
        return
    error = _error(dxgi.CreateDXGIFactory1(_IDXGI_FACTORY, byref(factory)))
    if not error:
        directml = _load(request["directml"], None) if request["directml"] else None
        for index in range(_MOST_ADAPTERS):
            adapter = c_void_p()
            if _call(factory, _ENUM_ADAPTERS, index, byref(adapter)):
                break
            emit("adapter", **_describe(adapter), **_try(adapter, dlls["d3d12.dll"], directml))
    emit("listed", error=error)


def _load(name: str, flags: int | None) -> Any:
    try:
        return ctypes.WinDLL(name, winmode=flags)
    except OSError:
        return None


def _error(result: int) -> int:
    """The HRESULT of a failure, or 0."""
    return result & 0xFFFFFFFF if result < 0 else 0


def _call(instance: c_void_p, slot: int, *arguments: Any) -> int:
    table = ctypes.cast(instance, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    method = ctypes.WINFUNCTYPE(ctypes.c_long, *[c_void_p] * (1 + len(arguments)))(table[slot])
    return _error(method(instance, *arguments))


def _describe(adapter: c_void_p) -> dict[str, Any]:
    found, driver = _Description(), (ctypes.c_uint16 * 4)()
    _call(adapter, _GET_DESCRIPTION, byref(found))
    has_driver = not _call(adapter, _CHECK_INTERFACE_SUPPORT, _IDXGI_DEVICE, driver)
    return {
        "name": found.name,
        "vendor_id": found.vendor,
        "device_id": found.device,
        "video_memory": found.video_memory,
        "software": bool(found.flags & _SOFTWARE_ADAPTER)
        or (found.vendor, found.device) == _BASIC_RENDER_DRIVER,
        "driver_version": ".".join(map(str, reversed(driver))) if has_driver else None,
    }


def _try(adapter: c_void_p, direct3d: Any, directml: Any) -> dict[str, int]:
    if direct3d is None:
        return {}
    device = c_void_p()
    result = direct3d.D3D12CreateDevice(adapter, _DIRECT3D_11_0, _ID3D12_DEVICE, byref(device))
    errors = {"direct3d_error": _error(result)}
    if device and hasattr(directml, "DMLCreateDevice1"):
        made = c_void_p()
        result = directml.DMLCreateDevice1(device, 0, _DIRECTML_5_0, _IDML_DEVICE, byref(made))
        errors["directml_error"] = _error(result)
    return errors
