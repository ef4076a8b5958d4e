"""How the program set up a session, in the words that a probe needs to repeat it."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any, Mapping

from .watch_arguments import provider_names
from .watch_notes import note
from .watch_request import PRELOADS

# The attributes of SessionOptions that --option can set, so that a probe can repeat them.
ATTRIBUTES = (
    "execution_mode", "graph_optimization_level", "enable_profiling", "enable_mem_pattern",
    "enable_mem_reuse", "enable_cpu_mem_arena", "use_deterministic_compute",
    "intra_op_num_threads", "inter_op_num_threads", "log_severity_level", "log_verbosity_level",
)  # fmt: skip
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"keys?|auth\w*|uri|pass|pwd|\w*(token|secret|passw(or)?d|passphrase|credential|apikey)s?"
)
# Importing these loads libraries that a provider then gets in place of those it would find.
_LOAD_LIBRARIES = ("torch", "openvino")
_last_surroundings: object = None
_called: list[str] = []


def attributes_of(options: Any) -> dict[str, str]:
    """As --option spells them: ExecutionMode.ORT_PARALLEL is `parallel`."""
    return dict(_spelt(tuple([getattr(options, name, None) for name in ATTRIBUTES])))


@functools.lru_cache(maxsize=64)
def _spelt(values: tuple[Any, ...]) -> dict[str, str]:
    known = {name: value for name, value in zip(ATTRIBUTES, values) if value is not None}
    words = {name: str(getattr(value, "name", value)).lower() for name, value in known.items()}
    return {name: word.replace("ort_", "").replace("enable_", "") for name, word in words.items()}


def apply_options(ort: Any, options: Any, wanted: Mapping[str, Any]) -> None:
    for key, value in wanted.items():
        if key == "graph_optimization_level":
            options.graph_optimization_level = ort.GraphOptimizationLevel(value)
        elif key in ATTRIBUTES:
            setattr(options, key, value)
        else:
            options.add_session_config_entry(key, value)


def asked_providers(providers: Any, provider_options: Any) -> dict[str, dict[str, str]]:
    if not isinstance(providers, (list, tuple)):
        return {name: {} for name in provider_names(providers)}
    asked = {}
    listed = provider_options if isinstance(provider_options, (list, tuple)) else ()
    for index, entry in enumerate(providers):
        paired = isinstance(entry, tuple) and len(entry) == 2
        name, options = entry if paired else (entry, listed[index] if index < len(listed) else {})
        if not isinstance(name, str):  # Its text might hold options, which may be secret.
            name = next(provider_names(name), type(name).__name__)
        asked[str(name)] = without_secrets(options) if isinstance(options, dict) else {}
    return asked


def without_secrets(options: Mapping[Any, Any]) -> dict[str, str]:
    return {
        str(key): str(value)[:200]
        for key, value in options.items()
        if not any(_SECRET_WORD.fullmatch(word.lower()) for word in _WORD.findall(str(key)))
    }


def note_surroundings() -> None:
    """What the program has done by now that a probe must do too, to meet the same ORT."""
    global _last_surroundings
    variables = {
        name: value
        for name, value in os.environ.items()
        if name == "PATH" or name.startswith(("CUDA_", "ORT_")) or name.endswith("_VISIBLE_DEVICES")
    }
    preload = [module for module in (*_LOAD_LIBRARIES, *PRELOADS) if module in sys.modules]
    preload += _called
    library_path = os.environ.get("LD_LIBRARY_PATH", "")
    if _last_surroundings != (os.getpid(), variables, preload, library_path):
        _last_surroundings = os.getpid(), variables, preload, library_path
        note("setup", variables=variables, preload=preload, library_path=library_path)


def note_preload_dlls(*_: Any, **__: Any) -> None:
    if not _called:
        _called.append("ort")
        note("preload-dlls")


def model_of(session: Any) -> dict[str, Any]:
    """The model's path, or None if it was given as bytes, and its size."""
    if not session._model_path:
        return {"model": None, "model_size": len(getattr(session, "_model_bytes", None) or b"")}
    path = os.fsdecode(session._model_path)
    try:
        path = os.path.abspath(path)
        return {"model": path, "model_size": os.path.getsize(path)}
    except (OSError, ValueError):
        return {"model": path, "model_size": None}
