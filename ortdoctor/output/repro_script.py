"""The script that goes with a shrunk model."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from ortdoctor.diagnose.rules.model.phrases import failure_text
from ortdoctor.facts.catalog.session_options import ATTRIBUTES
from ortdoctor.facts.snapshot.change import Change, changed_request
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.output.redaction.private_options import is_private

_ENUMS = {"execution_mode": "ExecutionMode", "graph_optimization_level": "GraphOptimizationLevel"}


def script(snapshot: Snapshot, failure: ProviderRun, files: Sequence[str], left_out: Change) -> str:
    """What is private, and not `left_out`, it takes from variables."""
    model, inputs = map(os.path.basename, files[:2])
    provider = failure.provider
    request = changed_request(snapshot.request, provider, left_out)
    pairs = (f"{k!r}: {_value(k, v)}" for k, v in request.options_of(provider).items())
    own = f"{{{', '.join(pairs)}}}"
    setup = list(_settings(request.options))
    first = f"({provider!r}, {own}), " if provider != CPU else ""
    arguments = [f"providers=[{first}{CPU!r}]"]
    plugins = snapshot.runtime.plugins if snapshot.runtime else ()
    if library := next((each.library for each in plugins if provider in each.providers), None):
        arguments = []
        setup += [
            f"library = os.environ['REPRO_PLUGIN']  # the path of {os.path.basename(library)!r}",
            f"ort.register_execution_provider_library({provider!r}, library)",
            f"devices = [each for each in ort.get_ep_devices() if each.ep_name == {provider!r}]",
            f"options.add_provider_for_devices(devices[:1], {own})",
        ]
    if disabled := request.options.get("disabled_optimizers"):
        arguments.append(f"disabled_optimizers={disabled.split(',')!r}")
    preloads = [
        "ort.preload_dlls()" if name == "ort" else f"importlib.import_module({name!r})"
        for name in request.preload
    ]
    lines = [
        repr(f"With ONNX Runtime {snapshot.ort_version}: {failure_text(failure)}."),
        "",
        *["import importlib"] * any(name != "ort" for name in request.preload),
        *["import os"] * any("os.environ" in line for line in (*setup, *arguments)),
        "from pathlib import Path",
        "",
        "import numpy",
        "import onnxruntime as ort",
        "",
        *preloads,
        "here = Path(__file__).parent",
        "options = ort.SessionOptions()",
        *setup,
        "session = ort.InferenceSession(",
        f"    {', '.join([f'str(here / {model!r})', 'options', *arguments])}",
        ")",
        f"print(session.run(None, dict(numpy.load(here / {inputs!r}))))",
    ]
    return "\n".join(lines) + "\n"


def _value(key: str, text: str) -> str:
    variable = "REPRO_" + re.sub(r"\W", "_", key).upper()
    return f"os.environ[{variable!r}]" if is_private(key, text) else repr(text)


def _settings(options: Mapping[str, str]) -> Iterator[str]:
    for key, text in options.items():
        if key not in ATTRIBUTES:
            yield f"options.add_session_config_entry({key!r}, {_value(key, text)})"
        elif key != "disabled_optimizers":
            value = repr(ATTRIBUTES[key](text))
            yield f"options.{key} = " + (f"ort.{_ENUMS[key]}({value})" if key in _ENUMS else value)
