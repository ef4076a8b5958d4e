"""`explain` on what the recipes really print."""

import subprocess

from ortdoctor.collect.log_text import pieces
from ortdoctor.diagnose.signatures.reading import symptoms_in
from ortdoctor.output.saved_reports import parse_snapshot
from probes.canaries import canaries
from tests.support.recipes import each_recipe

# What they print comes from the emulator or from a fault that has no known cause.
SAY_NOTHING_OF_USE = {"openvino-plugin-amd"}

SCRIPT = """
import sys, onnxruntime, numpy
session = onnxruntime.InferenceSession(sys.argv[1], providers=sys.argv[2:])
session.run(None, {x.name: numpy.ones(x.shape, "float32") for x in session.get_inputs()})
"""


@each_recipe()
def test_the_output_of_a_probe(recipe, diagnosed):
    outcome = diagnosed(recipe.name)
    snapshot = parse_snapshot(outcome.stdout.encode(), recipe.name)
    runs = [run for run in snapshot.runs if run.provider in snapshot.required]
    runs += [run.outcome for run in (snapshot.model.runs if snapshot.model else ())]
    if snapshot.request.ignores_host:  # the lack of a driver stops ORT before the fault does
        runs = [run for run in runs if not run.failed]
    symptoms = symptoms_in([run.said + "\n" for run in runs])

    if recipe.cause == "variable-causes-failure":
        assert outcome.findings[0]["confidence"] != "suspected"
        return  # Only an experiment finds this cause, and the text tells just its effect.
    for symptom in symptoms:
        assert set(symptom.causes) & set(outcome.codes), symptom
    spoke = any(run.failed and run.said.strip() and not run.child.crash for run in runs)
    if spoke and recipe.name not in SAY_NOTHING_OF_USE:
        # A release's bug is known by its version too, and the text tells how it shows.
        cause = recipe.also[0] if recipe.cause == "release-bug" else recipe.cause
        assert any(cause in symptom.causes for symptom in symptoms), [r.said for r in runs]


@each_recipe(
    *("cpu-1.32", "empty-pip", "extension-cut", "module-in-cwd", "cuda-on-cpu-wheel"),
    *("numpy2-1.15", "numpy2-1.17", "cpu-uninstalled", "gpu-on-path", "gpu-extras"),
)
def test_a_bare_run_in_a_shell(recipe, tmp_path):
    case = recipe.build()
    model, log = tmp_path / "add.onnx", tmp_path / "log.txt"
    model.write_bytes(canaries()[0].model)
    provider = "CUDA" if recipe.name.startswith(("gpu", "cuda")) else "CPU"
    python = case.arguments[0] / "bin" / "python"
    command = [python, "-B", "-c", SCRIPT, model, f"{provider}ExecutionProvider"]
    with log.open("wb") as stream:
        subprocess.run(
            ["sh", "-c", 'ulimit -c 0; "$@"; true', "sh", *command],
            env=case.environment(),
            cwd=case.cwd or tmp_path,
            stdout=stream,
            stderr=stream,
            timeout=600,
        )

    symptoms = symptoms_in(pieces(str(log)))

    assert [recipe.cause in s.causes for s in symptoms] == [True] * bool(recipe.cause), (
        log.read_text()
    )
