"""What ptrace and the hooks in ORT's C API add to a program's CPU time."""

import resource
import statistics
import subprocess
import sys
from pathlib import Path

from fixtures.c_api_programs import conduct
from fixtures.cases import Case
from fixtures.environments import python_of, shared_venv

SUBPROCESSES, SESSIONS = 2000, 5000
MOST_FOR_SESSIONS = 1.5
MOST_FOR_INFERENCE, MOST_FOR_SUBPROCESSES = 1.05, 2.5
_STARTS_MANY = f"import subprocess\nfor _ in range({SUBPROCESSES}): subprocess.run('/bin/true')"
_OPENS_MANY = f"""
import numpy, onnxruntime, onnxruntime.datasets
model, x = onnxruntime.datasets.get_example("sigmoid.onnx"), numpy.zeros((3, 4, 5), "f")
for _ in range({SESSIONS}):
    onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, {{"x": x}})
"""


def _both_ways(case: Case, folder: Path, rounds: int) -> list[list[tuple[float, str]]]:
    """The CPU seconds of all processes and the output of each round: alone, and under `run`."""
    commands = case.arguments[1:], case.command()
    results: list[list[tuple[float, str]]] = [[], []]
    for _ in range(rounds):
        for command, samples in zip(commands, results, strict=True):
            before = _children_seconds()
            done = subprocess.run(
                command, env=case.environment(), cwd=folder, capture_output=True, check=True
            )
            samples.append((_children_seconds() - before, done.stdout.decode()))
    return results


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_tracing_cost(folder: Path, rounds: int) -> bool:
    """Prints a Markdown table, and returns whether a goal is missed."""
    loops = _both_ways(conduct("timed"), folder, rounds)
    inference = [min(float(output) for _, output in samples) / 1000 for samples in loops]
    starts = _both_ways(Case(["--", sys.executable, "-c", _STARTS_MANY], "run"), folder, rounds)
    many = [statistics.median(seconds for seconds, _ in samples) for samples in starts]
    python = python_of(shared_venv("onnxruntime==1.32.0"))
    opens = _both_ways(Case(["--", python, "-c", _OPENS_MANY], "run"), folder, rounds)
    sessions = [statistics.median(seconds for seconds, _ in samples) for samples in opens]
    rows = (
        ("one small inference in C++, once warm", inference, "µs", MOST_FOR_INFERENCE),
        (f"a Python that starts {SUBPROCESSES:,} subprocesses", many, "s", MOST_FOR_SUBPROCESSES),
        (f"a Python that creates {SESSIONS:,} sessions", sessions, "s", MOST_FOR_SESSIONS),
    )
    print("| Work | Alone | Under `run` | Ratio | Goal |\n|---|---|---|---|---|")
    for work, (alone, watched), unit, goal in rows:
        times = f"{alone:.2f} {unit} | {watched:.2f} {unit}"
        print(f"| {work} | {times} | {watched / alone:.2f} | {goal} |")
    return any(watched > goal * alone for _, (alone, watched), _, goal in rows)
