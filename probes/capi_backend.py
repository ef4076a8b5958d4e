"""Any libonnxruntime through its C API, with the libraries that the program would get."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Callable, Iterator, Mapping, Sequence

from . import capi_tensors
from .backend import CPU, SessionSpec, Tensor
from .capi import Api, c_pairs, c_path, c_text, c_texts, decoded
from .capi_options import append_provider, set_option

_LOG_WARNINGS = 2  # from ORT 1.22, only the log says why a provider does not load
_ALTERED_SEARCH_PATH = 8  # of LoadLibraryEx: the DLL's own folder, then the usual ones
_DEVICE_TYPES = {0: "CPU", 1: "GPU", 2: "NPU"}


def load(request: Mapping[str, Any]) -> CApiBackend:
    path, needs = request["library"], request["needs"]
    if sys.platform == "win32" and "WindowsApps" in sys.base_prefix:
        # The Microsoft Store's Python does not search PATH, as the program does.
        for folder in reversed(os.environ.get("PATH", "").split(";")):
            with contextlib.suppress(OSError):
                os.add_dll_directory(folder)
    for library in request["preload_libraries"]:
        _open(library)
    with _as_the_program(needs.get(path)):
        library = _open(path)
    return CApiBackend(Api(library), path, needs)


def _open(path: str) -> Any:
    if sys.platform == "win32":
        return ctypes.WinDLL(path, winmode=_ALTERED_SEARCH_PATH if "\\" in path else 0)
    return ctypes.CDLL(path)


@contextlib.contextmanager
def _as_the_program(needs: Mapping[str, Sequence[str]] | None) -> Iterator[None]:
    """Gives a load the files that the program would pick, and fails it where the program would."""
    for path in needs["preload"] if needs else ():
        with contextlib.suppress(OSError):  # the load that needs it gives the error
            _open(path)
    yield
    if needs and needs["missing"]:
        names = ", ".join(needs["missing"])
        raise OSError(f"the program's loader does not find {names}, though the probe's Python does")


class CApiSession:
    def __init__(self, backend: CApiBackend, handle: c_void_p) -> None:
        self._backend = backend  # its environment must outlive the session
        self._api, self._handle = backend.api, handle
        weakref.finalize(self, self._api.release, "Session", handle)

    def providers(self) -> None:
        """The C API cannot tell."""

    def run(self, feeds: Mapping[str, Tensor]) -> dict[str, Tensor | None]:
        api, names = self._api, self._output_names()
        inputs, outputs = (c_void_p * len(feeds))(), (c_void_p * len(names))()
        try:
            for index, tensor in enumerate(feeds.values()):
                inputs[index] = value = capi_tensors.new_value(api, tensor)
                capi_tensors.fill(api, value, tensor)
            given = (c_texts(feeds), inputs, c_size_t(len(feeds)))
            wanted = (c_texts(names), c_size_t(len(names)), outputs)
            api.call("Run", self._handle, c_void_p(), *given, *wanted)
            return {name: capi_tensors.read(api, c_void_p(v)) for name, v in zip(names, outputs)}
        finally:
            for address in filter(None, (*inputs, *outputs)):
                api.release("Value", c_void_p(address))

    def repeatable(self, feeds: Mapping[str, Tensor]) -> Callable[[], object]:
        api, names = self._api, self._output_names()
        inputs = (c_void_p * len(feeds))()
        for index, tensor in enumerate(feeds.values()):
            inputs[index] = value = capi_tensors.new_value(api, tensor)
            capi_tensors.fill(api, value, tensor)
            weakref.finalize(self, api.release, "Value", value)
        given = (c_texts(feeds), inputs, c_size_t(len(feeds)))
        wanted = (c_texts(names), c_size_t(len(names)))

        def run() -> None:
            outputs = (c_void_p * len(names))()
            api.call("Run", self._handle, c_void_p(), *given, *wanted, outputs)
            for address in filter(None, outputs):
                api.release("Value", c_void_p(address))

        return run

    def _output_names(self) -> list[str]:
        api, names = self._api, []
        allocator = api.get("GetAllocatorWithDefaultOptions")
        for index in range(api.get("SessionGetOutputCount", self._handle, kind=c_size_t).value):
            name = api.get("SessionGetOutputName", self._handle, c_size_t(index), allocator)
            names.append(ctypes.string_at(name).decode("utf-8", "surrogateescape"))
            api.call("AllocatorFree", allocator, name)
        return names


class CApiBackend:
    def __init__(self, api: Api, path: str, needs: Mapping[str, Any]) -> None:
        """`needs` is by provider, and for ORT and a plugin by path."""
        self.api, self._path, self._needs = api, path, dict(needs)
        self._has_plugins = False
        self._environment = api.get("CreateEnv", _LOG_WARNINGS, c_text("ortdoctor"))
        weakref.finalize(self, api.release, "Env", self._environment)
        api.call("DisableTelemetryEvents", self._environment)

    def describe(self) -> dict[str, Any]:
        api, build_info = self.api, None
        if api.has("GetBuildInfoString"):
            build_info = decoded(api.value("GetBuildInfoString", c_char_p))
        return {
            "available": self._available() if api.has("GetAvailableProviders") else [CPU],
            "version": api.version,
            "path": self._path,
            "build_info": build_info,
        }

    def register_plugin(self, name: str, library: str) -> None:
        with _as_the_program(self._needs.get(library)):
            self.api.call(
                "RegisterExecutionProviderLibrary", self._environment, c_text(name), c_path(library)
            )
        self._has_plugins = True

    def devices(self) -> Sequence[tuple[str, str]]:
        return [(name, self._described(device)) for name, device in self._devices()]

    def open(self, model: bytes | str, spec: SessionSpec) -> CApiSession:
        api = self.api
        settings = api.get("CreateSessionOptions")
        try:
            for key, value in spec.options.items():
                set_option(api, settings, key, value)
            if spec.profile_prefix:
                api.call("EnableProfiling", settings, c_path(spec.profile_prefix))
            self._append(settings, spec)
            if isinstance(model, str):
                handle = api.get("CreateSession", self._environment, c_path(model), settings)
            else:
                content = (c_char_p(model), c_size_t(len(model)))
                handle = api.get("CreateSessionFromArray", self._environment, *content, settings)
        finally:
            api.release("SessionOptions", settings)
        return CApiSession(self, handle)

    def _append(self, settings: c_void_p, spec: SessionSpec) -> None:
        if self._has_plugins:
            own = [device for name, device in self._devices() if name == spec.provider][:1]
            self.api.call(
                "SessionOptionsAppendExecutionProvider_V2",
                settings,
                self._environment,
                (c_void_p * len(own))(*own),
                c_size_t(len(own)),
                *c_pairs(spec.provider_options),
            )
        elif spec.provider != CPU:
            with _as_the_program(self._needs.get(spec.provider)):
                append_provider(self.api, settings, spec.provider, spec.provider_options)

    def _available(self) -> list[str]:
        names = POINTER(c_char_p)()
        count = self.api.get("GetAvailableProviders", byref(names), kind=c_int).value
        available = [decoded(name) for name in names[:count]]
        self.api.call("ReleaseAvailableProviders", names, count)
        return available

    def _devices(self) -> list[tuple[str, c_void_p]]:
        if not self.api.has("GetEpDevices"):
            return []
        array = POINTER(c_void_p)()
        count = self.api.get("GetEpDevices", self._environment, byref(array), kind=c_size_t).value
        devices = map(c_void_p, array[:count])
        return [(self._text("EpDevice_EpName", device), device) for device in devices]

    def _described(self, device: c_void_p) -> str:
        hardware = c_void_p(self.api.value("EpDevice_Device", c_void_p, device))
        kind = _DEVICE_TYPES.get(self.api.value("HardwareDevice_Type", c_int, hardware), "device")
        vendor = self._text("HardwareDevice_Vendor", hardware)
        return f"{vendor} {kind} ({self._text('EpDevice_EpVendor', device)})"

    def _text(self, function: str, handle: c_void_p) -> str:
        return decoded(self.api.value(function, c_char_p, handle))
