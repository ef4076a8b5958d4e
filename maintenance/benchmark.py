"""Speed and memory against the floor, as ratios in one run: python -m maintenance.benchmark

The floor is a bare script that imports the same ORT and runs one canary. Commands take turns, so
that a change in the machine's load touches all alike, and the median of the rounds counts.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from fixtures.cases import Case
from fixtures.doctor import installed_doctor
from fixtures.environments import python_of, shared_venv, site_packages
from maintenance.run_cost import print_run_cost
from maintenance.tracing_cost import print_tracing_cost
from probes.canaries import canaries

MOST_MEMORY_MB = 80
PATH_ENTRIES = 5

FLOOR = """
import sys, numpy, onnxruntime
if sys.argv[2] == "CUDAExecutionProvider":
    onnxruntime.preload_dlls()
session = onnxruntime.InferenceSession(sys.argv[1], providers=[sys.argv[2]])
session.run(None, {name: numpy.ones((4, 8), "float32") for name in "xw"})
"""
# The kernel's high-water mark of this process alone; getrusage would count its parent's too.
WITH_PEAK_MEMORY = """
import atexit, os, re
peak = lambda: re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: os.write(2, peak().encode()))
from ortdoctor.cli import main
main()
"""


class Command(NamedTuple):
    words: list[object]
    env: dict[str, str]
    exit_codes: tuple[int, ...] = (0,)


class Goal(NamedTuple):
    work: str
    against: str
    most: float


GOALS = (
    Goal("check, CPU wheel", "CPU floor", 1.8),
    Goal("check, GPU wheel with CUDA, trials included", "CUDA floor", 5),
    Goal("check --static, the same", "CPU floor", 2),
    Goal("the same, ten times the packages and path entries", "check --static, the same", 2),
    Goal("--version", "import click", 1.5),
    Goal("--help", "import click", 1.5),
)


def search_paths(folder: Path, scale: int, packages: int) -> dict[str, str]:
    """Path entries that hold unrelated libraries and `packages` unrelated distributions."""
    entries = [folder / f"x{scale}" / str(index) for index in range(PATH_ENTRIES * scale)]
    for index, entry in enumerate(entries):
        entry.mkdir(parents=True)
        (entry / f"libother{index}.so.1").touch()
    for index in range(packages):
        (entries[index % len(entries)] / f"package{index}").mkdir()
        (entries[index % len(entries)] / f"package{index}-1.0.dist-info").mkdir()
    joined = os.pathsep.join(map(str, entries))
    return {"LD_LIBRARY_PATH": joined, "PYTHONPATH": joined}


def commands(folder: Path) -> dict[str, Command]:
    cpu = shared_venv("onnxruntime==1.32.0")
    gpu = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")
    doctor, model = installed_doctor(), folder / "add.onnx"
    model.write_bytes(canaries()[0].model)
    installed = len(list(site_packages(gpu).glob("*.dist-info")))
    static = [doctor, "check", gpu, "--static"]
    return {
        "CPU floor": Command([python_of(cpu), "-c", FLOOR, model, "CPUExecutionProvider"], {}),
        # With no driver, this attempt ends in ORT's segfault, as the doctor's trials do.
        "CUDA floor": Command(
            [python_of(gpu), "-c", FLOOR, model, "CUDAExecutionProvider"], {}, (0, -11)
        ),
        "import click": Command([doctor.with_name("python"), "-c", "import click"], {}),
        GOALS[0].work: Command([doctor, "check", cpu], {}),
        GOALS[1].work: Command([doctor, "check", gpu], {}, (1,)),
        GOALS[2].work: Command(static, search_paths(folder, 1, 0), (1,)),
        GOALS[3].work: Command(static, search_paths(folder, 10, 9 * installed), (1,)),
        "--version": Command([doctor, "--version"], {}),
        "--help": Command([doctor, "--help"], {}),
    }


def execute(command: Command, folder: Path) -> tuple[float, bytes]:
    words, env = list(map(str, command.words)), Case(env=command.env).environment()
    start = time.perf_counter()
    done = subprocess.run(words, env=env, cwd=folder, capture_output=True)
    seconds = time.perf_counter() - start
    if done.returncode not in command.exit_codes:
        raise click.ClickException(f"{words} exited with {done.returncode}: {done.stderr!r}")
    return seconds, done.stderr


def peak_megabytes(command: Command, folder: Path) -> float:
    python = installed_doctor().with_name("python")
    measured = command._replace(words=[python, "-c", WITH_PEAK_MEMORY, *command.words[1:]])
    return int(execute(measured, folder)[1]) / 1024


@click.command()
@click.option("--rounds", default=15, show_default=True, type=click.IntRange(1))
@click.option("--run-cost", is_flag=True, help="Count what `run` adds to a loop; needs valgrind.")
@click.option("--tracing-cost", is_flag=True, help="Time what ptrace and the C API's hooks add.")
def main(rounds: int, run_cost: bool, tracing_cost: bool) -> None:
    """Prints a Markdown table, and exits 1 if a goal is missed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if run_cost:
            sys.exit(int(print_run_cost(folder)))
        if tracing_cost:
            sys.exit(int(print_tracing_cost(folder, rounds)))
        plan = commands(folder)
        times: dict[str, list[float]] = {work: [] for work in plan}
        for _ in range(rounds + 1):
            for work, command in plan.items():
                times[work].append(execute(command, folder)[0])
        peak = max(peak_megabytes(plan[goal.work], folder) for goal in GOALS[:4])
    # The first round only warms the bytecode and the page cache.
    median = {work: statistics.median(seconds[1:]) for work, seconds in times.items()}
    print("| Work | Time | Against | Ratio | Goal |\n|---|---|---|---|---|")
    missed = peak > MOST_MEMORY_MB
    for work, against, most in GOALS:
        ratio = median[work] / median[against]
        missed |= ratio > most
        print(
            f"| {work} | {median[work]:.3f} s | {against}, {median[against]:.3f} s "
            f"| {ratio:.2f} | {most} |"
        )
    print(f"| peak memory of the main process | | | {peak:.0f} MB | {MOST_MEMORY_MB} MB |")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
