"""The installed packages that no rule reads, which may still be why two machines differ."""

from __future__ import annotations

import re

from ortdoctor.facts.snapshot.root import Snapshot

# ORT imports these, or they bring native libraries that share a process with its own.
_NEIGHBOUR = re.compile(
    r"protobuf|flatbuffers|sympy|ml-dtypes|numba|llvmlite|scipy|scikit-learn|pyarrow|grpcio|triton"
    r"|tbb|intel-openmp|(opencv|mkl|torch|jax|paddle|faiss).*"
)


def is_neighbour(name: str) -> bool:
    return bool(_NEIGHBOUR.fullmatch(name))


def are_recorded(snapshot: Snapshot) -> bool:
    return snapshot.python is not None and snapshot.python.installed is not None


def other_packages(snapshot: Snapshot) -> dict[str, str]:
    """The version of each, or the versions where an upgrade has left old metadata behind."""
    python = snapshot.python
    if python is None:
        return {}
    known = {package.name for package in python.packages}
    versions: dict[str, list[str]] = {}
    for release in python.installed or ():
        if release.name not in known:
            versions.setdefault(release.name, []).append(release.version)
    return {name: " and ".join(versions[name]) for name in sorted(versions)}
