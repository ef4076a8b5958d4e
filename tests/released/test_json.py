"""The fields, types and values of every JSON document, on the product's real output.

In a shape, a dict is an object with at least those fields, a list is an array of its one item, and
a tuple is a choice. None is null.
"""

import hashlib
import json
import zipfile
from pathlib import Path

import pytest

import ortdoctor
from tests.released.pinned import INTERFACE

TEXT = (str, None)
NUMBER = (int, None)
FIX = {
    "summary": str,
    "command": TEXT,
    "cmd_command": TEXT,
    "code": TEXT,
    "tried": TEXT,
    "change": (dict, None),
}
FINDING = {
    "code": str,
    "severity": str,
    "confidence": str,
    "provider": TEXT,
    "subject": str,
    "summary": str,
    "evidence": [str],
    "caused_by": TEXT,
    "behind": TEXT,
    "at_fault": TEXT,
    "waived": bool,
    "fixes": [FIX],
}
CRASH = {
    "signal": str,
    "module": TEXT,
    "frames": [{"module": TEXT, "offset": NUMBER, "symbol": TEXT}],
    "code": NUMBER,
    "fault_address": NUMBER,
    "stack_source": TEXT,
    "sent": bool,
}
REPORT = {
    "schema_version": int,
    "verdict": str,
    "scope": str,
    "not_checked": [{"what": str, "why": str, "provider": TEXT, "required": bool}],
    "providers": [
        {"name": str, "required": bool, "status": str, "stage": TEXT, "crash": (CRASH, None)}
    ],
    "findings": [FINDING],
    "snapshot": {"version": int},
}
DIFFERENCE = {"area": str, "name": str, "good": TEXT, "bad": TEXT, "explains": TEXT}
DIFF = {
    "schema_version": int,
    "differences": [DIFFERENCE],
    "outcomes": [DIFFERENCE],
    "not_compared": [str],
}
PLACE = {"path": str, "rule": str, "source": TEXT}
LINK = {
    "name": str,
    "needed_by": str,
    "state": str,
    "kind": str,
    "chosen": (PLACE, None),
    "shadowed": [PLACE],
    "skipped": [PLACE],
    "searched": [PLACE],
    "missing_versions": [str],
    "predicted": TEXT,
}
BINARY = {
    "path": str,
    "format": str,
    "size": int,
    "bits": NUMBER,
    "machine": TEXT,
    "unreadable": TEXT,
    "damage": TEXT,
    "soname": TEXT,
    "needed": [str],
    "interpreter": TEXT,
    "is_program": bool,
    "rpath": [str],
    "runpath": [str],
    "no_default_folders": bool,
    "executable_stack": bool,
    "versions_needed": dict,
    "versions_defined": [str],
    "delay_needed": [str],
    "file_version": TEXT,
    "linker_version": TEXT,
    "managed": bool,
    "hybrid": bool,
}
DEPS = {
    "schema_version": int,
    "file": str,
    "root": TEXT,
    "libc": TEXT,
    "libc_version": TEXT,
    "unresolved": [str],
    "notes": [str],
    "links": [LINK],
    "binaries": dict,
}
MANIFEST = {
    "format_version": int,
    "doctor_version": str,
    "redacted": bool,
    "members": [{"name": str, "size": int, "sha256": str}],
}
TRIAL = {"provider": TEXT, "change": dict, "status": TEXT}
MEMBERS = {"snapshot.json", "trials.json", "report.json", "report.md", "report.html"}


def misfits(value, shape, where=""):
    if isinstance(shape, tuple):
        return min((misfits(value, each, where) for each in shape), key=len)
    if isinstance(shape, dict) and isinstance(value, dict):
        gone = [f"{where}.{key} is gone" for key in shape if key not in value]
        parts = [(value[key], shape[key], f"{where}.{key}") for key in shape if key in value]
        return gone + [line for part in parts for line in misfits(*part)]
    if isinstance(shape, list) and isinstance(value, list):
        return [line for item in value for line in misfits(item, shape[0], f"{where}[]")]
    fits = value is None if shape is None else type(value) is shape
    return [] if fits else [f"{where} is {value!r:.100}"]


def values_at(value, path):
    """The values at a dotted path, through any arrays on the way."""
    if isinstance(value, list):
        return {found for item in value for found in values_at(item, path)}
    key, _, rest = path.partition(".")
    return values_at(value[key], rest) if rest else {value[key]}


def test_reports_keep_their_fields_types_and_values(cli, stored):
    names = [name for name in INTERFACE["stored"] if name.endswith(".json")]
    reports = [cli("report", stored(name), "--format", "json").json for name in names]
    assert not misfits(reports, [REPORT])
    assert values_at(reports, "schema_version") == {1}
    for path, values in INTERFACE["values_in_stored_reports"].items():
        assert values_at(reports, path) >= set(values), path
    # An empty array fits any shape, so the rarest ones must be seen with items.
    assert values_at(reports, "not_checked.what")
    assert any(p["crash"] and p["crash"]["frames"] for each in reports for p in each["providers"])


def test_a_new_report_has_the_same_shape(doctor, no_ort):
    outcome = doctor("check", no_ort, "--format", "json")
    assert "ort-not-installed" in outcome.codes
    assert not misfits(outcome.json, REPORT)


def test_the_schema_keeps_every_value():
    """This covers the values that no stored report happens to hold."""
    (file,) = Path(ortdoctor.__file__).parent.rglob("report.schema.json")
    schema = json.loads(file.read_text(encoding="utf-8"))

    def forms(node):
        if "$ref" in node:
            return forms(schema["$defs"][node["$ref"].rpartition("/")[2]])
        inner = [node["items"]] if "items" in node else node.get("anyOf")
        return [form for each in inner for form in forms(each)] if inner else [node]

    for path, values in INTERFACE["values"].items():
        nodes = [schema]
        for key in path.split("."):
            nodes = [form for node in nodes for form in forms(node["properties"][key])]
        assert {value for node in nodes for value in node.get("enum", ())} >= set(values), path


def test_explain_codes(cli):
    every, one = (cli("explain", *what, "--format", "json").json for what in ([], ["hang"]))
    assert not misfits([every, one], [{"codes": [{"code": str, "title": str, "explanation": str}]}])
    assert values_at(every, "codes.code") >= set(INTERFACE["codes"])
    assert values_at(one, "codes.code") == {"hang"}


def test_explain_a_log(cli, tmp_path):
    (tmp_path / "crash.log").write_text("onnxruntime: CUDA failure 35: CUDA driver version\n")
    outcome = cli("explain", "crash.log", "--format", "json")
    shape = {"schema_version": int, "findings": [{**FINDING, "symptom": int}]}
    assert not misfits(outcome.json, shape)
    assert outcome.json["schema_version"] == 1
    assert set(outcome.codes) >= {"driver-too-old", "driver-missing"}
    assert values_at(outcome.json, "findings.symptom") == {0}


def test_diff(cli, stored):
    good = stored("python-healthy.zip")
    names = [name for name in INTERFACE["stored"] if name.endswith(".zip")]
    diffs = [cli("diff", good, stored(name), "--format", "json").json for name in names]
    assert not misfits(diffs, [DIFF])
    assert values_at(diffs, "schema_version") == {1}
    for path, values in INTERFACE["values_in_diffs"].items():
        assert values_at(diffs, path) >= set(values), path


def test_deps(cli, programs):
    tree = cli("deps", programs / "broken", "--format", "json").json
    assert not misfits(tree, DEPS)
    assert (tree["schema_version"], tree["libc"]) == (1, "glibc")
    assert (tree["file"], tree["unresolved"]) == (str(programs / "broken"), ["libgone.so"])
    assert values_at(tree, "links.state") == {"found", "missing"}
    assert values_at(tree, "links.kind") == {"linked"}
    binaries = list(tree["binaries"].values())
    assert not misfits(binaries, [BINARY])
    assert values_at(binaries, "format") == {"elf"}
    assert values_at(binaries, "path") == set(tree["binaries"])
    assert cli("deps", programs / "musl", "--format", "json").json["libc"] == "musl"


def members_of(path):
    """A bundle's manifest and other members, once they are seen to agree."""
    with zipfile.ZipFile(path) as bundle:
        members = {name: bundle.read(name) for name in bundle.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    assert not misfits(manifest, MANIFEST)
    assert manifest["format_version"] == 1
    assert {each["name"]: (each["size"], each["sha256"]) for each in manifest["members"]} == {
        name: (len(data), hashlib.sha256(data).hexdigest()) for name, data in members.items()
    }
    assert set(members) >= MEMBERS
    assert not misfits(json.loads(members["report.json"]), REPORT)
    assert not misfits(json.loads(members["trials.json"]), [TRIAL])
    return manifest, members


@pytest.mark.parametrize("name", ["python-broken.zip", "python-crash.zip", "native.zip"])
def test_a_bundle_written_again_keeps_its_members(cli, stored, tmp_path, name):
    cli("report", stored(name), "--also", "bundle=out.zip")
    manifest, members = members_of(tmp_path / "out.zip")
    _, old = members_of(stored(name))
    assert manifest["redacted"] is True
    assert set(members) >= set(old)
    trials = [json.loads(each["trials.json"]) for each in (members, old)]
    assert [t["status"] for t in trials[0]] == [t["status"] for t in trials[1]]


@pytest.mark.wheels
def test_a_bundle_with_attachments(doctor, healthy, model, tmp_path):
    (tmp_path / "app.log").write_text("a line\n")
    flags = "--model model.onnx --inputs inputs.npz --include-model --include-inputs --no-redact"
    outcome = doctor("bundle", healthy, "-o", "out.zip", "--include-log=app.log", *flags.split())
    assert outcome.exit_code == 0, str(outcome)
    manifest, members = members_of(tmp_path / "out.zip")
    assert manifest["redacted"] is False
    assert members["attached/model.onnx"] == model.read_bytes()
    assert members["attached/inputs.npz"] == (tmp_path / "inputs.npz").read_bytes()
    assert members["attached/log-1.txt"] == b"a line\n"
