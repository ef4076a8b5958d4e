"""[tool.ortdoctor] in pyproject.toml."""

import os
import sys

import click
import pytest

from ortdoctor.cli import commands
from ortdoctor.cli.options import input_files, settings_from
from ortdoctor.cli.output import output_from
from ortdoctor.options.project import LARGEST_FILE
from ortdoctor.options.project_table import FLAGS_ONLY, KEYS
from ortdoctor.support.errors import InputError
from tests.ci.helpers import code_blocks, venv_of

pytestmark = pytest.mark.portable


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def store(text, path="pyproject.toml"):
    with open(path, "wb") as stream:
        stream.write(text if isinstance(text, bytes) else f"[tool.ortdoctor]\n{text}".encode())


def parsed(*arguments, name="check"):
    command = commands.get_command(click.Context(commands), name)
    return command.make_context(name, list(arguments))


def settings(*arguments, name="check"):
    with parsed(*arguments, name=name) as context:
        return settings_from(context.params.get("target"), context.params)


def destinations(*arguments, name="check"):
    with parsed(*arguments, name=name) as context:
        return output_from(context.params).destinations


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_manuals_example_means_what_its_flags_do(tmp_path, encoding, ending):
    (example,) = code_blocks("commands.md", "toml")
    store(f"# Zoë\n{example}".replace("\n", ending).encode(encoding))
    assert destinations() == (("text", None), ("junit", str(tmp_path / "ortdoctor.xml")))
    assert settings() == settings(
        "--no-config",
        str(tmp_path / ".venv"),
        "--require=cuda",
        "--ignore=conflicting-packages",
        "--deadline=300",
        "--env=CUDA_VISIBLE_DEVICES=0",
        "--option=execution_mode=parallel",
        "--provider-option=cuda:device_id=0",
    )


def test_every_flag_is_a_setting_or_is_said_not_to_be():
    flags = {each.name.replace("_", "-") for each in parsed().command.params}
    assert flags - {*KEYS, *FLAGS_ONLY} == {"project", "no-config"}


def test_flags_win():
    store('require = "cuda"\nno-device = true\nstatic = true\nno_trials = true\nenv = {A=1, B=2}')
    stored = settings().request
    assert (stored.scope, stored.no_device, stored.trials) == ("static", True, False)
    given = settings("--require=cpu", "--device", "--no-static", "--trials", "--env=B=3")
    assert (given.request.scope, given.request.trials) == ("full", True)
    assert (given.request.require, given.environment) == (("cpu",), {"A": "1", "B": "3"})


def test_output_flags_win_and_other_commands_keep_their_own(tmp_path):
    store('format = "json"\nalso = ["junit=a.xml"]')
    assert destinations() == (("json", None), ("junit", str(tmp_path / "a.xml")))
    assert destinations("--format=text", "--also=junit=b") == (("text", None), ("junit", "b"))
    assert destinations("-o", "a.xml") == (("json", "a.xml"),)
    assert destinations("old.json", name="report") == (("text", None),)
    with pytest.raises(InputError, match="already uses"):
        destinations("-o", "pyproject.toml")


def test_no_report_may_replace_what_shrink_writes():
    spared = input_files(settings("--model=big.onnx", "--shrink=small.onnx"))
    assert {"big.onnx", "small.onnx", "small.inputs.npz"} <= set(spared)


def test_a_flag_drops_the_settings_that_it_rules_out():
    store('model = "a.onnx"\ninputs = "a.npz"\nrtol = 0.5\ntarget = "env"')
    assert settings("--static").model is None
    assert settings("--root=image").target is None
    other = settings("--model=b.onnx").model
    assert (other.path, other.inputs, other.rtol) == ("b.onnx", None, 0.5)
    assert settings("--model=a.onnx").model.inputs == os.path.abspath("a.npz")


@pytest.mark.parametrize("words", [("run", "app"), ("bundle", "-o", "x.zip", "--", "app")])
def test_a_watched_program_takes_no_target_and_is_never_static(words):
    store('target = "env"\nstatic = true\nrequire = ["cuda"]')
    found = settings(*words[1:], name=words[0])
    assert (found.target, found.request.scope, found.request.require) == (None, "full", ("cuda",))


def test_dotted_keys_are_config_entries():
    store("option.session.disable_prepacking = 1\noption.enable_profiling = true")
    expected = {"session.disable_prepacking": "1", "enable_profiling": "true"}
    assert settings().request.options == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('requires = ["cuda"]', "'requires' in .* is not a setting. Did you mean require"),
        ("quiet = true", "Give it as a flag: --quiet"),
        ('no-device = "false"', "must be true or false"),
        ("no-device = true\nno_device = false", "is set twice"),
        ("deadline = true", "must be a number"),
        (f"deadline = {'9' * 400}", "must be a number"),
        ("deadline = -1", "above 0 .*pyproject.toml"),
        ("require = [1]", "must be a text or a list"),
        ('ignore = ["library-mising"]', "Did you mean library-missing.*pyproject.toml"),
        ("env = { A = [1] }", "must be a table of texts"),
        (r'target = "C:\temp"', "Windows path"),
        ('format = "xml"', "must be one of text"),
        ('also = { json = "../outside.json" }', "a file inside"),
        ("require = cuda", "not valid TOML.*line 2"),
        (b"[tool]\nortdoctor = 1", "must be a table"),
        (b"[tool.ortdoctor]\n# Zo\xeb", "line 2: this is not UTF-8"),
        ("#" * LARGEST_FILE, "over 1 MB"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_by_name(text, complaint):
    store(text)
    with pytest.raises(InputError, match=complaint):
        settings()
    assert settings("--no-config").request.require == ()


def test_the_nearest_table_counts_as_far_as_the_repositorys_root(tmp_path, monkeypatch):
    store('model = "m.onnx"')
    (tmp_path / "a" / "b").mkdir(parents=True)
    store(b"broken, but none of our business", "a/pyproject.toml")
    store(b'[project]\ndependencies = ["ortdoctor"]', "a/b/pyproject.toml")
    monkeypatch.chdir("a/b")
    assert settings().model.path == str(tmp_path / "m.onnx")
    (tmp_path / "a" / ".git").touch()
    assert settings().model is None
    assert settings("--config=../../pyproject.toml").model.path == str(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="has no"):
        settings("--config=pyproject.toml")
    with pytest.raises(InputError, match="cannot be read"):
        settings("--config=absent.toml")


if sys.platform != "win32":

    def test_a_strangers_file_in_a_parent_is_refused(tmp_path, monkeypatch):
        store('preload = "theirs"')
        (tmp_path / "mine").mkdir()
        monkeypatch.chdir("mine")
        real = os.stat

        def stat(path, **options):  # only root could give the file away
            found = real(path, **options)
            theirs = str(path).endswith(".toml")
            return os.stat_result((*found[:4], 54321, *found[5:])) if theirs else found

        monkeypatch.setattr(os, "stat", stat)
        with pytest.raises(InputError, match="belongs to another user"):
            settings()
        assert settings("--config=../pyproject.toml").request.preload == ("theirs",)


@pytest.mark.wheels
def test_the_command_reads_it(doctor):
    store(f"target = '{venv_of('cpu-1.32')}'\nrequire = ['cuda']\nformat = 'json'")
    outcome = doctor("check")
    assert (outcome.exit_code, outcome.codes[0]) == (1, "provider-not-in-build")
    store("bad = 1")
    refused = doctor("check")
    assert (refused.exit_code, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
