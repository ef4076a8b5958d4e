"""The commands, their flags, the settings and the action."""

import re
import zipfile

import pytest
import yaml

from tests.released.pinned import HERE, INTERFACE

COMMANDS = INTERFACE["commands"]
# For each repeatable flag: a value that is accepted, and one that is refused by name.
REPEATED = {
    "--require": ("cpu", "bogus"),
    "--env": ("A=1", "bogus"),
    "--dim": ("N=1", "bogus"),
    "--option": ("execution_mode=parallel", "bogus"),
    "--provider-option": ("a=1", "bogus"),
    "--preload": ("json", ","),
    "--plugin": ("present.txt", "bogus"),
    "--ignore": ("hang", "bogus"),
    "--also": ("json=also.json", "bogus"),
    "--include-log": ("present.txt", "bogus"),
}
# Each key of [tool.ortdoctor], with a value in each of its forms.
SETTINGS = {
    "target": ['".venv"'],
    "model": ['"model.onnx"'],
    "inputs": ['"inputs.npz"'],
    "probe-python": ['"python.exe"'],
    "require": ['"cuda"', '["cuda", "cpu"]'],
    "ignore": ['"hang"', '["hang"]'],
    "preload": ['"torch"', '["torch"]'],
    "plugin": ['"a.so"', '["a.so"]'],
    "no-device": ["true", "false"],
    "static": ["true", "false"],
    "no-trials": ["true", "false"],
    "timeout": ["1", "1.5"],
    "deadline": ["1", "1.5"],
    "rtol": ["1", "0.5"],
    "atol": ["1", "0.5"],
    "env": ['{ A = "1" }', '["A=1"]'],
    "dim": ["{ N = 1 }", '["N=1"]'],
    "option": ['{ execution_mode = "parallel" }', '["execution_mode=parallel"]'],
    "provider-option": ["{ cuda = { device_id = 0 } }", '["cuda:device_id=0"]'],
    "format": ['"text"', '"json"', '"junit"', '"markdown"', '"html"'],
    "also": ['{ junit = "a.xml" }', '["bundle=a.zip"]'],
}
STARTS = {"text": "onnxruntime", "json": "{", "junit": "<?xml", "markdown": "#", "html": "<!"}


def flags_where(wanted):
    return [
        (command, flag["names"][-1])
        for command, flags in COMMANDS.items()
        for flag in flags
        if wanted(flag)
    ]


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_lists_every_command(cli, flag):
    outcome = cli(flag)
    assert outcome.exit_code == 0
    assert set(re.findall(r"^ +(\w+) ", outcome.stdout, re.M)) >= set(COMMANDS)


def test_version(cli):
    outcome = cli("--version")
    assert outcome.exit_code == 0
    assert re.fullmatch(r"ortdoctor \d\S*\n", outcome.stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_known_and_takes_a_value_or_none(cli, command):
    for flag in COMMANDS[command]:
        for name in flag["names"]:
            # A switch leaves --help to be seen, and a flag with a value swallows the next word.
            value = [flag.get("choices", ["1"])[0]] if flag["value"] else []
            outcome = cli(command, name, *value, "--help")
            assert outcome.exit_code == 0, (name, outcome.stderr)
            assert outcome.stdout.startswith(f"Usage: ortdoctor {command}"), name
            if flag["value"]:
                assert cli(command, "--help", name).exit_code == 2, name
            else:
                assert cli(command, "--help", name).exit_code == 0, name


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unknown_flag_is_refused_even_beside_help(cli, command):
    """The test above would prove nothing otherwise."""
    assert cli(command, "--bogus", "--help").exit_code == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_short_and_negative_forms_stay_with_their_flags(cli, command):
    lines = re.findall(r"^  (-\S+(?:(?<=,) -\S+| / -\S+)*)", cli(command, "-h").stdout, re.M)
    groups = [set(re.findall(r"-[\w-]+", line)) for line in lines]
    for flag in COMMANDS[command]:
        assert any(group >= set(flag["names"]) for group in groups), flag


@pytest.mark.parametrize("command", [c for c, _ in flags_where(lambda flag: "choices" in flag)])
def test_format_keeps_its_choices(cli, command):
    (pinned,) = (flag["choices"] for flag in COMMANDS[command] if "choices" in flag)
    listed = re.search(r"--format \[(\S+)\]", cli(command, "--help").stdout)[1]
    assert set(listed.split("|")) >= set(pinned)


@pytest.mark.parametrize(
    ("command", "flag"),
    [each for each in flags_where(lambda flag: flag["repeatable"]) if each != ("run", "--plugin")],
)
def test_a_repeated_flag_keeps_every_value(cli, stored, no_ort, programs, model, command, flag):
    """A flag that kept only its first or its last value would miss the bad one."""
    good, bad = REPEATED[flag]
    model.with_name("present.txt").write_text("text\n")
    rest = {
        "check": [no_ort],
        "bundle": [no_ort, "-o", "out.zip"],
        "run": ["--", programs / "whole"],
        "deps": [programs / "whole"],
        "report": [stored("windows.zip")],
    }[command]
    needed = ["--model", model] if flag == "--dim" else []
    for first, second in ((good, bad), (bad, good)):
        outcome = cli(command, flag, first, flag, second, *needed, *rest)
        assert outcome.exit_code == 2, str(outcome)
        assert (flag if bad == "," else bad) in outcome.stderr


@pytest.mark.wheels
def test_run_keeps_every_plugin(doctor, healthy, tmp_path):
    """It looks at plugins only once the program has loaded ORT."""
    program = [healthy / "bin/python", "-c", "import onnxruntime"]
    for name in ("first.so", "second.so"):
        (tmp_path / name).write_text("text\n")
    outcome = doctor("run", "--plugin=first.so", "--plugin=second.so", "--format=json", *program)
    assert "first.so" in outcome.stderr
    assert "second.so" in outcome.stderr


@pytest.mark.parametrize("name", STARTS)
def test_each_format_is_written(cli, stored, tmp_path, name):
    source = stored("python-healthy.zip")
    shown = cli("report", source, "--format", name)
    assert shown.stdout.startswith(STARTS[name])
    outcome = cli("report", source, "--format", name, "-o", "one", "--also", f"{name}=two")
    assert (outcome.exit_code, outcome.stdout) == (0, "")
    for file in ("one", "two"):
        assert (tmp_path / file).read_text(encoding="utf-8").startswith(STARTS[name])


def test_also_writes_a_bundle(cli, stored, tmp_path):
    assert cli("report", stored("native.json"), "--also", "bundle=out.zip").exit_code == 1
    assert zipfile.is_zipfile(tmp_path / "out.zip")


def test_quiet_is_one_line_and_verbose_is_more(cli, stored):
    source = stored("python-broken.zip")
    quiet, plain, verbose = (
        len(cli("report", source, *flags).stdout.splitlines()) for flags in (["-q"], [], ["-v"])
    )
    assert 1 == quiet < plain < verbose


@pytest.mark.parametrize("key", SETTINGS)
def test_every_setting_is_accepted(cli, stored, tmp_path, key):
    for spelt in {key, key.replace("-", "_")}:
        for value in SETTINGS[key]:
            (tmp_path / "pyproject.toml").write_text(f"[tool.ortdoctor]\n{spelt} = {value}\n")
            outcome = cli("report", stored("python-healthy.zip"))
            assert outcome.exit_code == 0, (value, outcome.stderr)


def test_an_unknown_setting_is_refused_unless_the_file_is_passed_over(cli, stored, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.ortdoctor]\nbogus = 1\n")
    (tmp_path / "other.toml").write_text("[tool.ortdoctor]\n")
    for flags, code in (([], 2), (["--no-config"], 0), (["--config", "other.toml"], 0)):
        assert cli("report", stored("python-healthy.zip"), *flags).exit_code == code


def test_settings_take_effect_and_flags_undo_them(doctor, no_ort, tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        f"[tool.ortdoctor]\ntarget = '{no_ort}'\nstatic = true\nno-device = true\n"
        "format = 'json'\nignore = 'ort-not-installed'\nalso = { junit = 'out.xml' }\n"
    )
    outcome = doctor("check")
    assert outcome.json["scope"] == "static"
    assert outcome.finding("ort-not-installed")["waived"]
    assert (tmp_path / "out.xml").exists()
    assert doctor("check", "--no-static").json["scope"] == "no-device"
    assert doctor("check", "--no-static", "--device").json["scope"] == "full"


def test_the_action_keeps_its_inputs_and_outputs():
    action = yaml.safe_load((HERE.parent.parent / "action.yml").read_text(encoding="utf-8"))
    defaults = {name: each.get("default") for name, each in action["inputs"].items()}
    assert defaults.items() >= INTERFACE["action"]["inputs"].items()
    assert not any(each.get("required") for each in action["inputs"].values())
    assert set(action["outputs"]) >= set(INTERFACE["action"]["outputs"])
