"""The one table of the flags that say what to check.

The command line, the keys of `[tool.ortdoctor]` and the arguments of `ortdoctor.check` are all made
from it. To add a flag, add a field here and use its value in `settings.py`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal, NamedTuple

Names = str | Iterable[str]
Pairs = str | Iterable[str] | Mapping[str, object]  # "KEY=VALUE" texts, or a mapping
PathText = str | os.PathLike[str]

# "names", "paths" and both kinds of pairs may be given several times.
Kind = Literal[
    "switch", "number", "integer", "text", "path", "paths", "names", "pairs", "provider pairs"
]


class Flag(NamedTuple):
    kind: Kind
    help: str
    metavar: str | None = None
    opposite: str | None = None  # of a switch, so that a flag can undo what pyproject.toml sets
    in_project: bool = True  # whether pyproject.toml may set it


def _flag(kind: Kind, metavar: str, help: str, *, in_project: bool = True) -> Any:
    return field(default=None, metadata={"flag": Flag(kind, help, metavar, None, in_project)})


def _switch(opposite: str, help: str) -> Any:
    return field(default=None, metadata={"flag": Flag("switch", help, opposite=opposite)})


@dataclass(repr=False, eq=False)
class Flags:
    """The values as they were given. None means not given."""

    target: PathText | None = None
    _: KW_ONLY
    require: Names | None = _flag(
        "names", "PROVIDERS", "Providers that must work, such as cuda or cuda,cpu."
    )
    no_device: bool | None = _switch(
        "--device", "Do not expect a GPU or its driver, as while an image is built."
    )
    static: bool | None = _switch("--no-static", "Only read files; run nothing from the target.")
    root: PathText | None = _flag(
        "path", "DIR", "Look inside an image or a mounted drive.", in_project=False
    )
    pid: int | None = _flag(
        "integer", "PID", "Check a running process, in place of a target.", in_project=False
    )
    no_ptrace: bool | None = _switch("--ptrace", "Never pause a process to read its stacks.")
    platform: str | None = _flag(
        "text", "OS/ARCH", "The platform to take from an image, such as linux/arm64."
    )
    env: Pairs | None = _flag("pairs", "KEY=VALUE", "Set a variable for the target.")
    model: PathText | Iterable[PathText] | None = _flag(
        "paths", "FILE", "Run this model as well; give it again for another."
    )
    inputs: PathText | Iterable[PathText] | None = _flag(
        "paths", "FILE.npz", "The model's inputs; otherwise they are generated."
    )
    dim: Pairs | None = _flag(
        "pairs", "NAME=N", "The size of an input dimension that the model leaves open."
    )
    rtol: float | None = _flag(
        "number", "X", "How far results may be from the CPU's, as a fraction."
    )
    atol: float | None = _flag(
        "number", "X", "How far results may be from the CPU's, as an amount."
    )
    shrink: PathText | None = _flag(
        "path", "OUT.onnx", "Write the smallest model that fails the same way.", in_project=False
    )
    time: bool | None = _switch("--no-time", "Time the model on each provider and on the CPU.")
    option: Pairs | None = _flag("pairs", "KEY=VALUE", "A session option or config entry.")
    provider_option: Pairs | None = _flag(
        "provider pairs", "[PROVIDER:]KEY=VALUE", "A provider option."
    )
    preload: Names | None = _flag(
        "names", "MODULE", "Import this first; 'ort' calls preload_dlls()."
    )
    plugin: PathText | Iterable[PathText] | None = _flag(
        "paths", "LIBRARY", "A plugin provider to register."
    )
    probe_python: PathText | None = _flag(
        "path", "PYTHON", "The Python that loads a native target's ORT, such as a 32-bit one."
    )
    ignore: Names | None = _flag(
        "names", "CODE", "Do not fail on this finding; it is still listed."
    )
    no_trials: bool | None = _switch("--trials", "Do not try any fix.")
    timeout: float | None = _flag(
        "number", "SECONDS", "The time allowed for each test. [default: 120]"
    )
    deadline: float | None = _flag("number", "SECONDS", "The time allowed for the whole command.")


# By argument name, such as no_device. The target is no flag, so it is not here.
FLAGS: dict[str, Flag] = {
    each.name: each.metadata["flag"] for each in fields(Flags) if each.metadata
}


def as_paths(value: PathText | Iterable[PathText] | None) -> list[str]:
    if isinstance(value, (str, os.PathLike)):
        return [os.fspath(value)]
    return [] if value is None else [os.fspath(each) for each in value]


def as_pairs(value: Pairs) -> list[str]:
    """A list of "KEY=VALUE" texts, whichever way they were given."""
    if isinstance(value, str):
        return [value]
    if not isinstance(value, Mapping):
        return list(value)
    pairs = []
    for key, each in value.items():
        pairs.append(f"{key}={str(each).lower() if isinstance(each, bool) else each}")
    return pairs
