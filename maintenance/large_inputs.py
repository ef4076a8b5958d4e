"""A 5 GB image, a 4 GB core, 500 bundles and a live server: python -m maintenance.large_inputs

It needs 8 GB in the temporary folder, and removes what it makes.
"""

import gzip
import hashlib
import io
import json
import resource
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

from fixtures.cases import Case
from fixtures.cores import dump_core
from fixtures.doctor import installed_doctor
from fixtures.environments import python_of, shared_venv, site_packages
from fixtures.fleets import PLANTED_KERNEL, write_fleet
from fixtures.images import sample_layout, skopeo_copy
from fixtures.recipes.programs import CPU_WHEEL, PRELUDE
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.output.bundle.contents import contents
from ortdoctor.output.saved_reports import parse_snapshot
from ortdoctor.system.linux.process import live_stacks, ptrace

IMAGE_BYTES, LAYER_BYTES = 5 * 10**9, 500 * 10**6
# Writes this process's own peak memory and the bytes that it has read, its children's included.
MEASURED = """
import atexit, os, re
number = lambda file, name: re.search(name + r":\\s+(\\d+)", open("/proc/self/" + file).read())[1]
figures = lambda: number("status", "VmHWM") + " " + number("io", "rchar")
atexit.register(lambda: os.write(2, figures().encode()))
from ortdoctor.cli import main
main()
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    stdout: str
    stderr: str


class Row(NamedTuple):
    what: str
    value: float
    unit: str
    most: float


def cost_of(*words: object) -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command, start = list(map(str, words)), time.perf_counter()
    done = subprocess.run(command, env=Case().environment(), capture_output=True, text=True)
    seconds = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in (0, 1):
        raise click.ClickException(f"{command} exited with {done.returncode}: {done.stderr}")
    return Cost(seconds, sum(after[:2]) - sum(before[:2]), done.stdout, done.stderr)


def doctor(*words: object) -> Cost:
    python = installed_doctor().with_name("python")
    return cost_of(python, "-I", "-c", MEASURED, *words, "--format", "json")


def add_blob(layout: Path, data: bytes) -> dict[str, object]:
    digest = hashlib.sha256(data).hexdigest()
    (layout / "blobs/sha256" / digest).write_bytes(data)
    return {"digest": f"sha256:{digest}", "size": len(data)}


def real_files() -> tuple[bytes, int, int]:
    """A gzipped tar of Python's small files and NVIDIA's large ones, its size and their number."""
    nvidia = site_packages(shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")) / "nvidia"
    small = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))[:5000]
    packed, size, count = io.BytesIO(), 0, 0
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6, dereference=True) as tar:
        for path in (*small, *sorted(nvidia.rglob("*.so*"))):
            if size + path.stat().st_size <= LAYER_BYTES:
                tar.add(path, f"next{path}")
                size, count = size + path.stat().st_size, count + 1
    return packed.getvalue(), size, count


def large_image(layout: Path) -> int:
    """A healthy image and more layers. A link sends each one's files to a folder of its own."""
    skopeo_copy(f"oci:{sample_layout()}:healthy", f"oci:{layout}")
    index = json.loads((layout / "index.json").read_text())
    digest = index["manifests"][0]["digest"]
    manifest = json.loads((layout / "blobs" / digest.replace(":", "/")).read_text())
    files, size, count = real_files()
    layers = -(-IMAGE_BYTES // size)
    for number in range(layers):
        link = tarfile.TarInfo("next")
        link.type, link.linkname = tarfile.SYMTYPE, f"/data/{number}"
        manifest["layers"].append(add_blob(layout, gzip.compress(link.tobuf()) + files))
    index["manifests"] = [add_blob(layout, json.dumps(manifest).encode())]
    (layout / "index.json").write_text(json.dumps(index))
    return layers * count


def image_rows(folder: Path) -> Iterator[Row]:
    count = large_image(folder / "image")
    blobs = (folder / "image/blobs/sha256").iterdir()
    layers = [path for path in blobs if path.stat().st_size > 10_000]
    floor = cost_of("sh", "-c", 'cat "$@" | gzip -d > /dev/null', "sh", *layers)
    check = doctor("check", folder / "image")
    assert json.loads(check.stdout)["verdict"] == "pass"
    times = f"{check.seconds:.0f} s against {floor.seconds:.0f} s for `gzip -d`"
    times += f" (CPU time {check.cpu_seconds:.0f} s against {floor.cpu_seconds:.0f} s)"
    yield Row(f"5 GB image of {count:,} files: {times}", check.seconds / floor.seconds, "x", 1.5)
    yield Row("the same: peak memory", int(check.stderr.split()[0]) / 1024, "MB", 150)


def core_rows(folder: Path) -> Iterator[Row]:
    body = "kept = session(); data = numpy.ones(1 << 32, 'u1'); import ctypes; ctypes.string_at(16)"
    command = [python_of(shared_venv(CPU_WHEEL)), "-c", PRELUDE + body]
    core = dump_core(command, Case().environment(), folder)
    assert core.stat().st_size > 1 << 32
    check = doctor("check", core, "--static")
    assert "string_at" in check.stdout
    peak, read = map(int, check.stderr.split())
    yield Row("4 GB core: read from all files, with `--static`", read / 2**20, "MB", 400)
    yield Row("the same: peak memory", peak / 1024, "MB", 150)


def fleet_rows(folder: Path) -> Iterator[Row]:
    good = parse_snapshot(doctor("check", shared_venv(CPU_WHEEL)).stdout.encode(), "good")
    bad = replace(good, runs=tuple(replace(run, status="hang") for run in good.runs))
    seconds = []
    for count in (50, 500):
        fleet = write_fleet(folder / str(count), count, good, bad, contents(diagnose(good)))
        cost = doctor("report", fleet)
        assert json.loads(cost.stdout)["groups"][0]["differences"][0]["value"] == PLANTED_KERNEL
        seconds.append(cost.seconds)
    what = f"500 bundles: {seconds[1]:.1f} s against {seconds[0]:.1f} s for 50"
    yield Row(what, seconds[1] / seconds[0], "x", 12)


def pause_rows(folder: Path) -> Iterator[Row]:
    """From asking a thread to stop until it is let go, which is longer than it stands still."""
    body = "kept = session(); print(flush=True)\nwhile True: kept.run(None, {'x': X})"
    command = [python_of(shared_venv(CPU_WHEEL)), "-c", PRELUDE + body]
    pauses, began = [], [0.0]
    seize, detach = ptrace.seize, ptrace.detach

    def timed_seize(pid: int, options: int) -> bool:
        began[0] = time.perf_counter()
        return seize(pid, options)

    def timed_detach(*arguments: int) -> None:
        detach(*arguments)
        pauses.append(time.perf_counter() - began[0])

    ptrace.seize, ptrace.detach = timed_seize, timed_detach
    with subprocess.Popen(command, env=Case().environment(), stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        for _ in range(20):
            live_stacks.read_process(server.pid)
        server.kill()
    yield Row(f"`--pid`: the longest of {len(pauses)} pauses", max(pauses) * 1000, "ms", 100)


PARTS = {"image": image_rows, "core": core_rows, "fleet": fleet_rows, "pause": pause_rows}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Prints a Markdown table, and exits 1 if a goal is missed."""
    print("| Work | Measured | Goal |\n|---|---|---|")
    missed = False
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as name:
            for what, value, unit, most in PARTS[part](Path(name)):
                print(f"| {what} | {value:.3g} {unit} | {most:g} {unit} |", flush=True)
                missed |= value > most
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
