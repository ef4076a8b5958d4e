import shutil
import zipfile
from dataclasses import replace

import pytest

from fixtures.environments import make_venv, shared_venv, site_packages
from fixtures.wine import ort_venv, wine_case
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.output.bundle.contents import contents
from ortdoctor.output.bundle.write import write_bundle
from ortdoctor.output.redaction.identity import Identity
from ortdoctor.output.redaction.report import redact
from ortdoctor.output.saved_reports import parse_snapshot, read_snapshot
from probes.canaries import canaries
from tests.bundle.samples import essence
from tests.support.recipes import each_recipe

LATEST = "onnxruntime==1.32.0"
TOKEN = "ghp_" + "Zq8wX2vB7n" * 3


def everything_in(path):
    with zipfile.ZipFile(path) as archive:
        return "\n".join(
            name + archive.read(name).decode(errors="replace") for name in archive.namelist()
        )


@each_recipe(where=lambda recipe: recipe.cause)
def test_a_redacted_bundle_gives_the_same_findings(recipe, diagnosed, tmp_path):
    live = diagnosed(recipe.name)
    report = diagnose(parse_snapshot(live.stdout.encode(), recipe.name))
    # Taken for a user's name, this changes every path of the install.
    shared = redact(report, Identity(users=("ortdoctor-fixtures",)))
    texts = contents(shared.report)
    write_bundle(str(tmp_path / "b.zip"), texts, {}, redacted=True)

    again = diagnose(read_snapshot(str(tmp_path / "b.zip")))

    assert essence(encode(again.findings)) == essence(live.findings)
    assert again.verdict == live.json["verdict"]
    assert "ortdoctor-fixtures" not in "".join(texts.values())
    assert {"report.json", "report.md", "report.html"} < set(texts)


@each_recipe("model-div-zero-input")
def test_the_values_of_inputs_stay_out_unless_they_are_attached(recipe, diagnosed):
    report = diagnose(parse_snapshot(diagnosed(recipe.name).stdout.encode(), recipe.name))
    hidden, kept = (
        contents(redact(report, Identity(), keep_values=x).report) for x in (False, True)
    )
    assert '["6","7"]' in kept["snapshot.json"]
    assert '["6","7"]' not in hidden["snapshot.json"]
    assert "'b' is int64[2] = [N, 0]" in hidden["report.json"]


@each_recipe("extension-cut", "numpy2-1.17")
def test_with_the_install_gone(recipe, diagnosed, doctor, tmp_path):
    case = recipe.build_private(tmp_path / "install")
    made = doctor(replace(case, subcommand="bundle"), "-o", "b.zip")
    assert made.exit_code == 0, str(made)
    shutil.rmtree(tmp_path / "install")

    outcome = doctor("report", "b.zip", "--format", "json")

    assert essence(outcome.findings) == essence(diagnosed(recipe.name).findings)
    assert outcome.exit_code == 1
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        assert all(name in made.stdout for name in archive.namelist())


@pytest.mark.wheels
@pytest.mark.full
def test_a_bundle_from_windows_is_diagnosed_here(doctor, tmp_path):
    home = tmp_path / "Users" / "Ada Lovelace"
    python = ort_venv(home / "venv", LATEST)
    case = wine_case([python, "--require", "cuda"], cwd=tmp_path)
    live = doctor(case, "--format", "json")
    made = doctor(replace(case, subcommand="bundle"), "-o", "b.zip")
    assert made.exit_code == 0, str(made)
    shutil.rmtree(home)

    outcome = doctor("report", "b.zip", "--format", "json")

    assert outcome.codes[0] == "provider-not-in-build"
    assert essence(outcome.findings) == essence(live.findings)
    assert outcome.json["snapshot"]["target"]["platform"]["system"] == "windows"
    assert "lovelace" in live.stdout.lower()
    assert "lovelace" not in everything_in(tmp_path / "b.zip").lower()


@pytest.mark.wheels
def test_nothing_that_was_planted_is_in_any_member(doctor, tmp_path):
    venv = make_venv(tmp_path / "home" / "lovelace" / "venv", LATEST)
    noise = (
        "import os, sys; print(dict(os.environ), 'https://ci:s3cr3t-pw@example.org', "
        "'hostname=babbage7', file=sys.stderr)\n"
    )
    (site_packages(venv) / "noise.pth").write_text(noise)
    (tmp_path / "app.log").write_text("my own line, by mmenabrea on analytical9", "utf-16")
    variables = {
        "USER": "mmenabrea",
        "HOSTNAME": "analytical9",
        "CUSTOMER": "Initech GmbH",
        "DB_PASSWORD": "hunter2!",
        "LD_LIBRARY_PATH": f"/srv/{TOKEN}/lib:/scratch/mmenabrea/9.20.0.48",
    }
    options = ["--option", "ep.api_key=k3y-of-mine", "--include-log", "app.log", "--preload=json"]
    planted = ["lovelace", "mmenabrea", "analytical9", "babbage7", "Initech", "hunter2", TOKEN]
    planted += ["s3cr3t-pw"]

    doctor("bundle", venv, *options, "-o", "open.zip", "--no-redact", env=variables)
    made = doctor("bundle", venv, *options, "-o", "safe.zip", env=variables)
    pasted = doctor("report", "open.zip", "--format", "markdown", env=variables).stdout

    unredacted, safe = everything_in(tmp_path / "open.zip"), everything_in(tmp_path / "safe.zip")
    assert [text for text in planted if text not in unredacted] == []
    assert [text for text in planted if text in safe + pasted] == []
    assert "k3y-of-mine" not in unredacted + safe + pasted
    assert "9.20.0.48" in safe
    assert "my own line" in safe
    assert "Whatever json printed" in made.stdout


@pytest.mark.wheels
def test_a_watched_program_keeps_its_output_and_arguments(doctor, tmp_path):
    python = shared_venv(LATEST) / "bin" / "python"
    script = "import onnxruntime, os; print('my-own' + '-output', flush=True); os.abort()"

    made = doctor("bundle", "-o", "b.zip", "--", python, "-c", script, "--force", "my-argument")

    assert (made.exit_code, "my-own-output" in made.stdout) == (0, True), str(made)
    assert read_snapshot(str(tmp_path / "b.zip")).program.exit_code == 134
    text = everything_in(tmp_path / "b.zip")
    assert "my-own" not in text
    assert "my-argument" not in text


@pytest.mark.wheels
def test_the_model_goes_in_only_when_asked_for(doctor, tmp_path):
    model = canaries()[0].model
    (tmp_path / "m.onnx").write_bytes(model)
    command = ("bundle", shared_venv(LATEST), "--model", "m.onnx", "-o", "b.zip", "--force")

    doctor(*command)
    assert "attached/" not in everything_in(tmp_path / "b.zip")

    made = doctor(*command, "--include-model")
    assert "m.onnx, NOT redacted" in made.stdout
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        assert archive.read("attached/model.onnx") == model
    assert doctor("report", "b.zip").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o mine.zip", "exists already; --force"),
        ("-o mine.zip --force --include-log mine.zip", "already uses that file"),
        ("-o nowhere/b.zip", "does not exist"),
        ("-o -", "needs a file name"),
        ("-o b.zip --include-model", "goes with --model"),
        ("-o b.zip --include-log gone.log", "gone.log cannot be read"),
        ("-o b.zip --", "a command must follow"),
        ("-o b.zip -- no-such-program", "command not found"),
        ("-o b.zip . -- true", "give no target"),
        ("-o b.zip gone", "gone"),
    ],
)
def test_bad_usage_writes_nothing(doctor, tmp_path, arguments, message):
    (tmp_path / "mine.zip").write_text("mine")
    outcome = doctor("bundle", *arguments.split())
    assert (outcome.exit_code, message in outcome.stderr) == (2, True), str(outcome)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
