"""One interface to ORT, through its Python package or its C API."""

from __future__ import annotations

import importlib
from typing import Any, Callable, Mapping, NamedTuple, Protocol, Sequence, cast

FLOAT = 1  # element types are numbered as in ONNX's TensorProto
STRING = 8
CPU = "CPUExecutionProvider"
OPTIMIZE_NOTHING, OPTIMIZE_ALL = 0, 99  # values of graph_optimization_level


class Tensor(NamedTuple):
    element_type: int
    shape: tuple[int, ...]
    data: bytes | list[str]  # little-endian elements, or the strings
    in_place: Any = None  # a ctypes array with the same bytes, which ORT is to use where it lies


class SessionSpec(NamedTuple):
    provider: str
    provider_options: Mapping[str, str] = {}
    # As --option: a SessionOptions attribute such as execution_mode=parallel, or else a config
    # entry. `disabled_optimizers` is a comma-separated list.
    options: Mapping[str, Any] = {}
    profile_prefix: str | None = None  # where ORT's profiler writes, as the session is released


class Session(Protocol):
    def providers(self) -> list[str] | None:
        """The providers registered with the session; None where the API cannot tell."""

    def run(self, feeds: Mapping[str, Tensor]) -> dict[str, Tensor | None]:
        """Every output by name; None for one that is not a tensor."""

    def repeatable(self, feeds: Mapping[str, Tensor]) -> Callable[[], object]:
        """A run for timing: the inputs are converted once, and the outputs never."""


class Backend(Protocol):
    def describe(self) -> dict[str, Any]:
        """The fields of `snapshot.runs.LoadedRuntime`."""

    def register_plugin(self, name: str, library: str) -> None: ...

    def devices(self) -> Sequence[tuple[str, str]]:
        """(provider, description) of each device that ORT lists; none before its plugin API."""

    def open(self, model: bytes | str, spec: SessionSpec) -> Session:
        """A session as a user's default code gets it, with the CPU behind the provider.

        A provider that a plugin registered is added by its devices. Errors are raised.
        """


def open_backend(request: Mapping[str, Any]) -> Backend:
    """Loads ORT. This is the `import` stage, which the caller announces."""
    module = importlib.import_module("." + request["module"], __package__)
    return cast(Backend, module.load(request))
