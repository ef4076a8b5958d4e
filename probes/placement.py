"""Which provider ORT gives each node to, and which optimisers it has.

ORT's verbose log is the one source that every release and both APIs have, and that needs no file.
"""

from __future__ import annotations

import contextlib
import os
import re
from typing import IO, Iterator, NamedTuple

from .backend import OPTIMIZE_ALL, Backend, SessionSpec
from .own_errors import is_own

_HEADING = re.compile(r"placed on \[([\w.]+)\]\. Number of nodes: (\d+)")
_NODE = re.compile(r"VerifyEachNodeIsAssignedToAnEp\]\s{2,}(\S+) \(")
_OPTIMIZER = re.compile(r"GraphTransformer (\S+) modified")


class Placement(NamedTuple):
    nodes: dict[str, int]  # by provider
    operators: dict[str, list[str]]  # by provider; ORT lists them only if the graph is split


def placement(backend: Backend, model: bytes | str, spec: SessionSpec) -> Placement | None:
    """Opens a session of its own, so call it once a default one is known to survive.

    By then the libraries are loaded, so the loader's trace, which shares stderr, loses nothing.
    """
    return _parse(_verbose_log(backend, model, spec))


def optimizers(backend: Backend, model: bytes, spec: SessionSpec) -> list[str]:
    """The graph optimisers that this ORT applies, where it is recent enough to log them."""
    options = {**spec.options, "graph_optimization_level": OPTIMIZE_ALL}
    log = "".join(_verbose_log(backend, model, spec._replace(options=options)))
    return list(dict.fromkeys(_OPTIMIZER.findall(log)))


def runs_wholly_on_provider(backend: Backend, model: bytes, spec: SessionSpec) -> bool:
    """The coarser test, for when no log can be had: ORT refuses if any node is left to the CPU."""
    strict = spec._replace(options={**spec.options, "session.disable_cpu_ep_fallback": "1"})
    try:
        providers = backend.open(model, strict).providers()
    except Exception as error:
        if is_own(error):
            raise
        return False
    return providers is None or spec.provider in providers


def _verbose_log(backend: Backend, model: bytes | str, spec: SessionSpec) -> Iterator[str]:
    verbose = spec._replace(options={**spec.options, "log_severity_level": 0})
    try:
        log = _scratch_file()
    except OSError:
        return
    with log:
        with _stderr_into(log):
            backend.open(model, verbose)
        log.seek(0)
        for line in log:
            yield line.replace(b"\0", b"").decode("utf-8", "replace")  # UTF-16 on Windows


def _scratch_file() -> IO[bytes]:
    memfd_create = getattr(os, "memfd_create", None)
    if memfd_create:
        with contextlib.suppress(OSError):
            return os.fdopen(memfd_create("ort-log"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


@contextlib.contextmanager
def _stderr_into(log: IO[bytes]) -> Iterator[None]:
    saved = os.dup(2)
    os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _parse(log: Iterator[str]) -> Placement | None:
    found = Placement({}, {})
    provider = None
    for line in log:
        heading, node = _HEADING.search(line), _NODE.search(line)
        if heading:
            provider = heading[1]
            found.nodes[provider] = int(heading[2])
        elif node and provider:
            found.operators.setdefault(provider, []).append(node[1])
    return found if found.nodes else None
