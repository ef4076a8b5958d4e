"""What to start, on any platform: the command, its environment, and what it reads from stdin."""

from __future__ import annotations

import importlib.util
import json
import marshal
import os
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from ortdoctor.support.record import record
from ortdoctor.system.children.sources import gather_sources, read_bytecode

# One line, with no double quote, so that it passes through launcher scripts and Windows quoting.
# It uses built-in modules only, and first takes the working folder off the path.
_STUB = (
    "import sys,marshal;"
    "sys.path[:]=filter(None,sys.path);"
    "o=marshal.loads(sys.stdin.buffer.read());"
    "s=type(sys)('_ortdoctor_probes.startup');"
    "sys.modules[s.__name__]=s;"
    "exec(compile(o['sources']['startup'],'ortdoctor startup','exec'),vars(s));"
    "s.begin(o['hidden_files']);"
    "m=type(sys)('_ortdoctor_probes.bootstrap');"
    "m.__package__='_ortdoctor_probes';"
    "sys.modules[m.__name__]=m;"
    "exec(compile(o['sources']['bootstrap'],'ortdoctor bootstrap','exec'),vars(m));"
    "m.start(o)"
)
_MARSHAL_VERSION = 2  # every CPython 3 reads it


@record
class Probe:
    python: str
    module: str  # of probes/; its main(request) is called
    request: Mapping[str, Any]
    environment: Mapping[str, str]
    timeout: float
    flags: tuple[str, ...] = ()  # for the interpreter
    trace: bool = True  # whether the loader's trace and a native stack are wanted
    import_paths: tuple[str, ...] = ()  # added to the end of sys.path
    extra_sources: Mapping[str, str] = field(default_factory=dict)  # module name to source
    stall: float | None = None  # it also times out once it has done no work for this long
    hidden_files: tuple[str, ...] = ()  # from the interpreter's start and from its imports
    limits: Mapping[str, int | None] = field(default_factory=dict)  # as `limits.set_limits` takes


def child_command(probe: Probe) -> list[str]:
    flags = (*probe.flags, "-S") if probe.hidden_files else probe.flags
    return [probe.python, "-B", *flags, "-c", _STUB]


def child_environment(probe: Probe) -> dict[str, str]:
    environment = dict(probe.environment)
    # These would mix into the evidence, write files, or leave a prompt waiting.
    for name in ("LD_DEBUG", "LD_DEBUG_OUTPUT", "PYTHONINSPECT", "PYTHONFAULTHANDLER"):
        environment.pop(name, None)
    environment.update(ORT_DISABLE_TELEMETRY="1", PYTHONDONTWRITEBYTECODE="1", PYTHONUNBUFFERED="1")
    # NumPy's idle OpenBLAS threads would otherwise spin for a tenth of a second after they start.
    environment.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Where the user has a JIT cache it stays in use: compiling again can take minutes, and would
    # be taken for a hang. Where there is none, a probe does not start one.
    if not os.path.isdir(_cuda_cache(environment)):
        environment.setdefault("CUDA_CACHE_DISABLE", "1")
    return environment


def _cuda_cache(environment: Mapping[str, str]) -> str:
    if "CUDA_CACHE_PATH" in environment:
        return environment["CUDA_CACHE_PATH"]
    if "APPDATA" in environment:
        return os.path.join(environment["APPDATA"], "NVIDIA", "ComputeCache")
    return os.path.join(environment.get("HOME", ""), ".nv", "ComputeCache")


def child_input(probe: Probe, channel: int, handle_faults: bool = False) -> bytes:
    """`channel` is the descriptor for events as the child has it, or on Windows the handle."""
    roots = ["startup", "bootstrap", probe.module, *probe.extra_sources]
    backend = probe.request.get("backend")
    if isinstance(backend, Mapping) and "module" in backend:
        roots.append(backend["module"])
    if handle_faults:
        roots.append("faults")
    sources = gather_sources(roots, probe.extra_sources)
    ours = (name for name in sources if name not in probe.extra_sources)
    compiled = {name: read_bytecode(name) for name in ours}
    order = {
        "sources": sources,
        "bytecode": {importlib.util.MAGIC_NUMBER: compiled},
        "module": probe.module,
        "request": json.dumps(probe.request, default=dict),
        "import_paths": probe.import_paths,
        "hidden_files": probe.hidden_files,
        "channel": channel,
        "handle_faults": handle_faults,
    }
    return marshal.dumps(order, _MARSHAL_VERSION)
