"""Lets ORT load one provider, and runs the canaries on it."""

from __future__ import annotations

import contextlib
import gc
import re
import sys
from typing import Any, Mapping, Sequence

from .backend import CPU, Backend, SessionSpec, open_backend
from .canaries import TOLERANCE, Canary, canaries
from .events import emit, stage
from .placement import placement, runs_wholly_on_provider


def main(request: Mapping[str, Any]) -> None:
    gc.set_threshold(100_000)  # Importing ORT makes many objects and no garbage.
    backend, spec = prepare(request)
    if spec is None:
        return
    flock = canaries(backend.describe()["version"])
    # The first session is what makes ORT open the provider's library.
    registered = backend.open(flock[0].model, spec).providers()
    if registered is not None:
        emit("registered", providers=registered)
        if spec.provider not in registered:
            return
    has_cudnn = spec.provider_options.get("enable_cudnn", "").lower() not in ("0", "false")
    for canary in flock:
        if has_cudnn or canary.name != "Conv":  # CUDA has no other way to convolve
            _try(backend, canary, spec)


def prepare(request: Mapping[str, Any]) -> tuple[Backend, SessionSpec | None]:
    """Loads ORT and the plugins, and announces the next stage. No spec: no such provider."""
    stage("import")
    backend = open_backend(request["backend"])
    runtime = backend.describe()
    emit("runtime", **runtime)
    provider = request["provider"]
    stage("session" if provider == CPU else "load")
    available = provider in runtime["available"]
    if request["plugins"]:
        devices = _register(backend, request["plugins"])
        emit("devices", devices=devices)
        available = any(name == provider for name, _ in devices)
    if not available:
        emit("unavailable")
        return backend, None
    options = {**needed_options(provider, runtime["version"]), **request["provider_options"]}
    return backend, SessionSpec(provider, options, request["options"])


def needed_options(provider: str, version: str) -> dict[str, str]:
    """Before 1.22 QNN has no default backend, so every program that uses it names one."""
    release = [int(part) for part in re.findall(r"\d+", version)[:2]]
    if provider != "QNNExecutionProvider" or release >= [1, 22]:
        return {}
    npu = "QnnHtp.dll" if sys.platform == "win32" else "libQnnHtp.so"
    return {"backend_path": npu, "enable_htp_fp16_precision": "1"}  # as later releases default to


def _register(backend: Backend, plugins: Sequence[Any]) -> list[tuple[str, str]]:
    """The devices that these plugins add."""
    before = list(backend.devices())
    for name, library, preloads in plugins:
        for path in preloads:
            import ctypes  # which not every Python has

            with contextlib.suppress(OSError):  # ORT's own error will say what is missing
                ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        backend.register_plugin(name, library)
    return [device for device in backend.devices() if device not in before]


def _try(backend: Backend, canary: Canary, spec: SessionSpec) -> None:
    emit("attempt", name=canary.name)
    stage("session")
    session = backend.open(canary.model, spec)
    stage("run")
    error = canary.largest_error(session.run(canary.feeds).get("y"))
    # After a provider's error, ORT's Python layer quietly builds the session again without it.
    registered = session.providers()
    dropped = registered is not None and spec.provider not in registered
    if dropped:
        emit("registered", providers=registered)
    stage("session")
    nodes = {CPU: 1} if dropped or spec.provider == CPU else _nodes(backend, canary, spec)
    correct = error is not None and error <= TOLERANCE
    emit("canary", name=canary.name, correct=correct, largest_error=error, nodes=nodes)


def _nodes(backend: Backend, canary: Canary, spec: SessionSpec) -> dict[str, int]:
    seen = placement(backend, canary.model, spec)
    if seen:
        return seen.nodes
    return {spec.provider if runs_wholly_on_provider(backend, canary.model, spec) else CPU: 1}
