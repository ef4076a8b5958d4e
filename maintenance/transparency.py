"""Runs healthy native programs under the watch many times, and holds each against a run alone.

Only the watch is used, and none of the probes that `ortdoctor run` starts afterwards.
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import click

from fixtures.c_api_programs import LANGUAGES, conduct, program_in
from fixtures.cases import Case
from ortdoctor.collect.program.observed import Observed
from ortdoctor.collect.program.posix import run_program
from ortdoctor.support.deadline import Deadline

KILLED = "killed-doctor"
KINDS = ("threads", "blocked-signals", "forks", "exceptions", *LANGUAGES, KILLED)
_SECONDS = 300
_WATCHES = """import os, sys
from ortdoctor.collect.program.posix import run_program
from ortdoctor.support.deadline import Deadline
run_program(sys.argv[1:], os.environ, Deadline(), True, (), {})"""


def watched(case: Case) -> tuple[Observed, bytes]:
    """What the watch saw of the case's program, and what that printed."""
    command = [str(word) for word in case.arguments[1:]]
    with tempfile.TemporaryFile() as output:
        streams = {1: output.fileno(), 2: output.fileno()}
        observed = run_program(command, case.environment(), Deadline(_SECONDS), True, (), streams)
        output.seek(0)
        return observed, output.read()


def difference(case: Case, expected: bytes) -> str | None:
    observed, output = watched(case)
    calls = [process.calls for process in observed.processes if process.calls]
    if (observed.exit_code, output) != (0, expected):
        return f"it exited with {observed.exit_code} and printed {output!r}"
    if not any(session.ran for each in calls for session in each.sessions.values()):
        return "no session was seen to run"
    alarms = [*observed.gaps, *(each.crash for each in observed.processes if each.crash)]
    for each in calls:
        alarms += (*each.misuses, *each.refused_apis, *each.problems)
    return f"the watch saw {alarms}" if alarms else None


def difference_when_killed(case: Case, expected: bytes) -> str | None:
    """The program dies with the doctor, and its child must go on as if it had never been hooked."""
    doctor = [sys.executable, "-c", _WATCHES]
    output = _output_after_kill([*doctor, *case.arguments[1:]])
    return None if output == expected else f"it printed {output!r}"


def _output_after_kill(command: list[object]) -> bytes:
    variables = Case(env={"PYTHONPATH": Path(__file__).parent.parent}).environment()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        first = process.stdout.readline()
        process.kill()
        return first + process.stdout.read()


def differences(kind: str, runs: int, jobs: int = 1) -> list[str]:
    if kind == KILLED:
        case, compare = conduct("survivor"), difference_when_killed
        expected = _output_after_kill(case.arguments[1:])
    else:
        case, compare = program_in(kind) if kind in LANGUAGES else conduct(kind), difference
        command, variables = case.arguments[1:], case.environment()
        expected = subprocess.check_output(command, env=variables, stderr=subprocess.STDOUT)
    if not expected.strip():
        return ["alone, it printed nothing"]
    with ProcessPoolExecutor(jobs) as pool:
        return list(filter(None, pool.map(compare, repeat(case, runs), repeat(expected))))


@click.command()
@click.argument("kinds", nargs=-1, type=click.Choice(KINDS))
@click.option("--runs", default=200, show_default=True, type=click.IntRange(1))
@click.option("--jobs", default=2, show_default=True, type=click.IntRange(1))
def main(kinds: tuple[str, ...], runs: int, jobs: int) -> None:
    """Prints a Markdown table, and exits 1 if any run differs."""
    print("| Program | Runs | That differ |\n|---|---|---|")
    found = []
    for kind in kinds or KINDS:
        own = differences(kind, runs, jobs)
        print(f"| {kind} | {runs} | {len(own)} |", flush=True)
        found += (f"{kind}: {each}" for each in own[:3])
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
