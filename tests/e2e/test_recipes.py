"""What must hold for every recipe, whichever kind of install it builds."""

import functools
import json
import re
import zipfile
from collections import Counter

import jsonschema

from fixtures.cases import UNEXPLAINED
from fixtures.doctor import built_wheel
from ortdoctor import format_report
from ortdoctor.cli import commands
from tests.support.recipes import each_recipe
from tests.support.screens import JARGON, commands_shown, seen_from_project


@functools.cache
def published_schema():
    with zipfile.ZipFile(built_wheel()) as wheel:
        schema = json.loads(wheel.read("ortdoctor/report.schema.json"))
    return jsonschema.validators.validator_for(schema)(schema)


@each_recipe(where=lambda recipe: recipe.cause)
def test_the_true_cause_comes_first(recipe, diagnosed):
    outcome = diagnosed(recipe.name)
    assert outcome.codes[:1] == [recipe.cause], str(outcome)
    assert Counter(recipe.also) <= Counter(outcome.codes[1:]), str(outcome)
    assert outcome.exit_code == recipe.exit_code, str(outcome)


@each_recipe(where=lambda recipe: recipe.cause not in (None, *UNEXPLAINED))
def test_the_first_finding_is_about_what_was_planted(recipe, diagnosed):
    first = diagnosed(recipe.name).findings[0]
    assert recipe.is_named_by(first), f"{first['about']} in place of {recipe.about}"


@each_recipe(where=lambda recipe: not recipe.cause)
def test_a_healthy_install_raises_no_alarm(recipe, diagnosed):
    outcome = diagnosed(recipe.name)
    assert outcome.alarms == [], str(outcome)
    assert set(recipe.also) <= set(outcome.codes), str(outcome)
    assert outcome.exit_code == recipe.exit_code, str(outcome)


@each_recipe()
def test_the_saved_report_is_valid_and_gives_the_same_findings(recipe, diagnosed, tmp_path):
    live = diagnosed(recipe.name)
    published_schema().validate(live.json)
    saved = tmp_path / "report.json"
    saved.write_text(live.stdout, encoding="utf-8")

    again = tmp_path / "again.json"
    words = ["report", str(saved), "--format=json", "--no-config", "--no-github", "-o", str(again)]
    exit_code = commands.main(words, standalone_mode=False)

    for part in ("verdict", "providers", "findings", "not_checked"):
        assert json.loads(again.read_bytes())[part] == live.json[part]
    assert exit_code == {"pass": 0, "fail": 1, "unknown": 3}[live.json["verdict"]]


def has_one_fault(recipe):
    """The GPU wheel counts too, though this machine's lack of a GPU is a second fault."""
    return not recipe.also or recipe.name == "gpu-extras"


@each_recipe(where=has_one_fault)
def test_the_text_fits_a_screen_and_its_commands_are_short(recipe, diagnosed):
    report = seen_from_project(diagnosed(recipe.name).stdout)
    text = format_report(report)
    assert [finding.code for finding in report.findings] == diagnosed(recipe.name).codes
    assert len(text.splitlines()) <= 24, text
    assert [line for line in commands_shown(report) if len(line) > 160] == []
    assert re.findall(JARGON, text) == [], text


@each_recipe()
def test_no_part_of_the_doctor_fails(recipe, diagnosed):
    gaps = diagnosed(recipe.name).json["not_checked"]
    assert [gap for gap in gaps if gap["why"].startswith("ortdoctor itself failed")] == []
