"""Measures how far `--time` can be trusted: python -m maintenance.timing

It holds the ratio for quantised all-MiniLM-L6-v2 on OpenVINO against a bare script's, and counts
the warnings when the CPU is timed against itself while other processes keep every core busy.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

from fixtures.environments import python_of, shared_venv
from fixtures.models import minilm
from fixtures.recipes.models import OPENVINO
from fixtures.tools import run
from ortdoctor import check
from ortdoctor.collect.choose_target import open_target
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.model.timing import time_sessions
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.options.settings import make_settings
from ortdoctor.support.deadline import Deadline

LENGTH = 128
BARE_SCRIPT = f"""
import json, statistics, sys, time, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=[sys.argv[2]])
feeds = {{each.name: numpy.ones((1, {LENGTH}), "int64") for each in session.get_inputs()}}
times = []
for _ in range(60):
    began = time.perf_counter()
    session.run(None, feeds)
    times.append(time.perf_counter() - began)
print(json.dumps(statistics.median(times[10:])))
"""


def against_itself(venv, model, **options):
    """Two alike sessions on the CPU, timed as a provider is against the CPU."""
    snapshot = check(venv, model=model, require="cpu", **options).snapshot
    settings = replace(make_settings(venv, model=model), request=snapshot.request)
    with closing(open_target(settings)) as target:
        inspection = Inspection(settings, target, Deadline(), lambda message: None)
        while True:
            yield time_sessions(inspection, snapshot, (CPU, None), (CPU, None))


@contextmanager
def busy_machine():
    """Bursts of work, so that the load comes and goes."""
    bursts = (
        "import random, time\nwhile True:\n end = time.time() + random.random()\n"
        " while time.time() < end: pass\n time.sleep(random.random() / 2)"
    )
    workers = [subprocess.Popen([sys.executable, "-c", bursts]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def compare_ratios(venv, model, sizes):
    def bare(provider):
        return json.loads(run(python_of(venv), "-c", BARE_SCRIPT, model, provider))

    ours, theirs = [], []
    for _ in range(3):
        timing = check(
            venv, model=model, dim=sizes, time=True, no_trials=True
        ).snapshot.model.timings[0]
        ours.append(timing.contender.times_slower(timing.reference))
        theirs.append(bare("OpenVINOExecutionProvider") / bare(CPU))
        print(f"OpenVINO / CPU: --time {ours[-1]:.2f}, bare script {theirs[-1]:.2f}", flush=True)
    apart = statistics.median(ours) / statistics.median(theirs) - 1
    print(f"the medians are {apart:+.0%} apart")


def count_false_warnings(venv, model, sizes, runs):
    ratios, warnings = [], 0
    with busy_machine():
        for _, timing in zip(range(runs), against_itself(venv, model, dim=sizes), strict=False):
            one, other = timing.reference, timing.contender
            ratios.append(other.times_slower(one))
            warnings += one.is_clearly_slower(other) or other.is_clearly_slower(one)
    print(f"CPU / CPU: {min(ratios):.2f} to {max(ratios):.2f}; {warnings} warnings in {runs} runs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("ratio", "noise"))
    parser.add_argument("--runs", type=int, default=20, help="of the CPU against itself")
    arguments = parser.parse_args()
    scene = shared_venv(OPENVINO), minilm("model_quantized")
    if arguments.only != "noise":
        compare_ratios(*scene, {"sequence_length": LENGTH})
    if arguments.only != "ratio":
        count_false_warnings(*scene, {"sequence_length": 32}, arguments.runs)


if __name__ == "__main__":
    main()
