"""The table of releases, which `python -m maintenance.releases` measures from the packages."""

from __future__ import annotations

import functools
import json
import pkgutil
from typing import Any, Literal, NamedTuple

from ortdoctor.facts.catalog.releases import Release, release
from ortdoctor.facts.snapshot.gpu import GpuCode

# "companions" are the wheels that limit the choice of ORT: NumPy's, NVIDIA's and torch's.
Channel = Literal["pypi", "conda", "npm", "companions"]

CPU_PACKAGE = "onnxruntime"
GPU_PACKAGE = "onnxruntime-gpu"


class Build(NamedTuple):
    """One release of a package, for one platform."""

    package: str
    version: str
    system: str
    machine: str
    libc: str | None = None
    least: Release = ()  # the oldest glibc, musl or macOS that it installs on
    size: int = 0
    pythons: tuple[str, ...] = ()  # such as "3.13" and "3.13t"; empty if it is for any
    requires: tuple[str, ...] = ()  # of ORT, NumPy and NVIDIA's wheels
    cuda: int | None = None
    cudnn: int | None = None
    tensorrt: int | None = None
    code: GpuCode | None = None

    @property
    def title(self) -> str:
        return f"{self.package} {self.version}"

    @property
    def pin(self) -> str:
        return f"{self.package}=={self.version}"


class Limits(NamedTuple):
    """The newest of each that a release accepts. None where it was not measured."""

    c_api: int
    ir: int | None
    opset: int | None


@functools.cache
def _rows(table: str) -> list[dict[str, Any]]:
    data = pkgutil.get_data(__package__, f"data/{table}.json")
    assert data is not None
    rows: list[dict[str, Any]] = json.loads(data)
    return rows


@functools.cache
def builds(package: str, channel: Channel = "pypi") -> tuple[Build, ...]:
    """Newest first."""
    return tuple(_build(row) for row in reversed(_rows(channel)) if row["package"] == package)


def _build(row: dict[str, Any]) -> Build:
    code = None
    if "cubins" in row:
        ptx = tuple(row.get("ptx", "").split())
        code = GpuCode(tuple(row["cubins"].split()), ptx, row.get("ptx_version"))
    plain = {name: row[name] for name in Build._fields if name in row}
    return Build(**plain)._replace(
        least=release(row.get("least")),
        pythons=tuple(row.get("pythons", "").split()),
        requires=tuple(row.get("requires", ())),
        code=code,
    )


def find_build(
    package: str, version: str | None, system: str | None = None, machine: str | None = None
) -> Build | None:
    """PyPI's wheel of that release. Other channels differ, so a binary that is there wins."""
    for build in builds(package):
        is_here = system in (None, build.system) and machine in (None, build.machine)
        if is_here and build.version == version:
            return build
    return None


def cuda_of(ort_version: str | None) -> int | None:
    """The CUDA of PyPI's wheels of that release, or of the last one before it."""
    for build in builds(GPU_PACKAGE):
        if release(build.version)[:2] <= release(ort_version)[:2]:
            return build.cuda
    return None


def limits(ort_version: str | None) -> Limits | None:
    """The releases of one minor version share their limits."""
    line = release(ort_version)[:2]
    for row in _rows("limits"):
        if release(row["version"])[:2] == line:
            return Limits(line[1], row.get("ir"), row.get("opset"))
    return None


def newest_release() -> str:
    return str(_rows("limits")[-1]["version"])
