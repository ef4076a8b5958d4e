"""The source of the probes, read as a resource so that a zipapp needs no temporary folder."""

from __future__ import annotations

import marshal
import os
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.machinery import ModuleSpec
from typing import Any

_RELATIVE_IMPORT = re.compile(r"from \.(\w*) import (\([^)]*\)|.*)")


@cache
def _locate(module: str) -> ModuleSpec | None:
    """Finds a probe without importing it."""
    package = sys.modules["ortdoctor"].__path__[0]
    shipped = os.path.join(package, "probes")  # in the wheel and in the .pyz
    in_checkout = os.path.join(os.path.dirname(package), "probes")
    for folder in (shipped, in_checkout):
        # Pytest's finder has no bytecode to offer, and the finder of the .pyz has.
        for finder in sys.meta_path:
            spec = finder.find_spec(f"ortdoctor.probes.{module}", [folder])
            if spec and hasattr(spec.loader, "get_code"):
                return spec
    return None


@cache
def read_source(module: str) -> str | None:
    spec: Any = _locate(module)
    if spec is None:
        return None
    data: bytes = spec.loader.get_data(spec.origin)
    return data.decode("utf-8")


@cache
def read_bytecode(module: str) -> bytes:
    """As Python caches it for us, which spares a child of the same release the compiling."""
    spec: Any = _locate(module)
    return marshal.dumps(spec.loader.get_code(spec.name))


def gather_sources(roots: Iterable[str], extra: Mapping[str, str]) -> dict[str, str]:
    """The named modules and all that they reach by relative imports."""
    sources: dict[str, str] = {}
    pending = list(roots)
    while pending:
        module = pending.pop()
        source = extra[module] if module in extra else read_source(module)
        if module in sources or source is None:
            continue
        sources[module] = source
        for parent, names in _RELATIVE_IMPORT.findall(source):
            pending.extend([parent] if parent else re.findall(r"\w+", names))
    return sources
