"""Reports and bundles that the release wrote must open, whole, in every later one."""

import json
import zipfile

import pytest

from tests.released.pinned import INTERFACE, stored_report

FILES = INTERFACE["stored"]


def losses(old, new, where="snapshot"):
    """Where `new` lacks a value of `old`. It may have more fields, and may omit empty ones."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from losses(value, new[key], f"{where}.{key}")
            elif value:
                yield f"{where}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{where}[{index}]")
    elif old is not None and old != new:
        yield f"{where}: {old!r:.100} became {new!r:.100}"


@pytest.mark.parametrize("name", FILES)
def test_it_opens_whole_with_the_same_diagnosis(cli, stored, name):
    pinned = FILES[name]
    outcome = cli("report", stored(name), "--format", "json")
    assert outcome.exit_code == pinned["exit_code"], str(outcome)
    assert outcome.json["verdict"] == pinned["verdict"]
    assert set(outcome.codes) >= set(pinned["codes"])
    old = stored_report(name)
    assert outcome.json["scope"] == old["scope"]
    assert not list(losses(old["providers"], outcome.json["providers"], "providers"))
    del old["snapshot"]["version"]  # A later format may convert the snapshot as it opens it.
    assert not list(losses(old["snapshot"], outcome.json["snapshot"]))


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".zip")])
def test_it_is_rendered_in_every_format(cli, stored, tmp_path, name):
    formats = ("junit", "markdown", "html")
    outcome = cli("report", stored(name), "-v", *(f"--also={each}={each}" for each in formats))
    assert outcome.exit_code == FILES[name]["exit_code"], str(outcome)
    texts = [outcome.stdout, *((tmp_path / each).read_text(encoding="utf-8") for each in formats)]
    for text in texts:
        assert text
        assert all(code in text for code in FILES[name]["codes"])


def test_a_bare_snapshot_opens(cli, stored, tmp_path):
    with zipfile.ZipFile(stored("native.zip")) as bundle:
        path = bundle.extract("snapshot.json", tmp_path)
    assert "library-off-path" in cli("report", path, "--format", "json").codes


def test_a_newer_format_is_refused(cli, tmp_path):
    report = {**stored_report("windows.json"), "schema_version": 1000}
    (tmp_path / "newer.json").write_text(json.dumps(report))
    outcome = cli("report", "newer.json")
    assert outcome.exit_code == 2
    assert "newer ortdoctor" in outcome.stderr


@pytest.mark.parametrize("name", FILES)
def test_diff_compares_it(cli, stored, name):
    assert cli("diff", stored(name), stored(name)).exit_code == 0
    other = "native.zip" if name.startswith("python-healthy") else "python-healthy.zip"
    outcome = cli("diff", stored(other), stored(name))
    assert outcome.exit_code == 1, str(outcome)


def test_diff_puts_the_cause_first(cli, stored):
    good, bad = stored("python-healthy.json"), stored("python-broken.zip")
    first = cli("diff", good, bad, "--format", "json").json["differences"][0]
    assert (first["name"], first["explains"]) == ("PYTHONPATH", "package-shadowed")
