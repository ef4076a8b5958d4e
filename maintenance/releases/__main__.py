"""Adds new releases to the table: python -m maintenance.releases [TABLE...]

A release that is in the table is not measured again; delete its rows to have that done. The index
is pip's and npm's own. It needs uv, and micromamba for conda-forge.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from packaging.version import Version

from maintenance.releases.binaries import cuda_facts, model_limits
from maintenance.releases.index import open_wheel
from maintenance.releases.others import conda_rows, npm_rows
from maintenance.releases.wheels import requirements, rows_of
from ortdoctor.facts.catalog.providers import PROVIDERS

DATA = Path(__file__).resolve().parents[2] / "ortdoctor" / "facts" / "catalog" / "data"
# Before it the wheels carry other names for CUDA's libraries, and the solver never goes so low.
FIRST_GPU_RELEASE = (1, 15)
GPU = "onnxruntime-gpu"
_TOOLKIT = ("cuda-runtime", "cublas", "cufft", "curand", "cuda-nvrtc")
NVIDIA_WHEELS = (
    *(f"nvidia-{name}{suffix}" for name in _TOOLKIT for suffix in ("-cu11", "-cu12", "")),
    *(f"nvidia-cudnn-cu{major}" for major in (11, 12, 13)),
)


class Table:
    """A file of rows, saved after each one, so that an interrupted run loses nothing."""

    def __init__(self, name):
        self.path = DATA / f"{name}.json"
        rows = json.loads(self.path.read_text("utf-8")) if self.path.exists() else []
        self.rows = {self._key(row): row for row in rows}

    def _key(self, row):
        key = [row["package"], Version(row["version"])]
        key += [row.get(name) or "" for name in ("system", "machine", "libc", "least")]
        return (*key, row.get("cuda") or 0) if self.path.stem == "conda" else tuple(key)

    def known(self, row):
        return self.rows.get(self._key(row))

    def add(self, *rows):
        for row in rows:
            self.rows[self._key(row)] = {name: value for name, value in row.items() if value}
        lines = (json.dumps(self.rows[key], separators=(",", ":")) for key in sorted(self.rows))
        self.path.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8", newline="\n")


def pypi(table):
    new = []
    for package in (n for p in PROVIDERS for n in (*p.distributions, *p.plugin_distributions)):
        for row, file in rows_of(package, FIRST_GPU_RELEASE if package == GPU else (0,)):
            if known := table.known(row):
                table.add(known | row)  # a wheel for a new Python may have been added
            else:
                new.append((row, file))
    with ThreadPoolExecutor(3) as pool:
        for measured in as_completed([pool.submit(_measured, *each) for each in new]):
            table.add(measured.result())


def _measured(row, file):
    with open_wheel(file) as wheel:
        row["requires"] = requirements(wheel, r"(numpy|onnxruntime)\b")
    if row["package"] == GPU:
        with open_wheel(file, chunk=1 << 23) as wheel:
            row |= cuda_facts(wheel)
    print(file["filename"], flush=True)
    return row


def limits(table):
    for row, _ in rows_of("onnxruntime"):
        release = {"package": "onnxruntime", "version": row["version"]}
        if (row["system"], row["machine"]) == ("linux", "x86-64") and not table.known(release):
            found = model_limits(row["version"], row["pythons"].split())
            if found:
                table.add(release | found)


def companions(table):
    """The packages that are installed beside ORT, and limit the choice of it."""
    for package in NVIDIA_WHEELS:
        # Those numbered 0 are empty placeholders.
        table.add(*(row | {"requires_python": None} for row, _ in rows_of(package, (1,))))
    # Of NumPy's patches that have the same wheels, the last stands for all.
    lines = {}
    for row, _ in sorted(rows_of("numpy", (1, 21)), key=lambda pair: Version(pair[0]["version"])):
        line = (Version(row["version"]).release[:2], row["system"], row["machine"], row["libc"])
        lines[(*line, row["least"], row["pythons"])] = row
    table.add(*lines.values())
    for row, file in rows_of("torch", (2,)):
        if row["system"] == "linux" and not table.known(row):
            print(file["filename"], flush=True)
            with open_wheel(file) as wheel:
                pins = requirements(wheel, r"cuda-toolkit|nvidia-(cudnn|cuda-runtime)")
            table.add(row | {"requires": pins})


def conda(table):
    table.add(*conda_rows())


def npm(table):
    for row in npm_rows({row["version"] for row in table.rows.values()}):
        table.add(row)


def main(names):
    updates = {update.__name__: update for update in (pypi, limits, companions, conda, npm)}
    if not set(names) <= set(updates):
        sys.exit(f"{__doc__}\nThe tables are: {', '.join(updates)}")
    for name in names or updates:
        updates[name](Table(name))


if __name__ == "__main__":
    main(sys.argv[1:])
