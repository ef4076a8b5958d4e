"""Findings with one code are told apart by what they are about."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv
from fixtures.recipes.python_libraries import CPU, with_only_version
from tests.support.recipes import each_recipe


def trials(finding):
    return [fix["tried"] for fix in finding["fixes"]]


@each_recipe("two-folders-shadow")
def test_each_of_two_shadowing_folders_has_its_own_cure(recipe, diagnosed):
    first, second = recipe.build().env["LD_LIBRARY_PATH"].split(os.pathsep)
    met, hidden = diagnosed(recipe.name).findings
    assert met["about"] == [f"{second}/libgcc_s.so.1", "LD_LIBRARY_PATH"]
    assert hidden["about"] == [f"{first}/libstdc++.so.6", "LD_LIBRARY_PATH"]
    assert (trials(met), trials(hidden)) == (["helped"] * 2, ["worked"] * 2)
    assert (met["behind"], hidden["behind"]) == (None, "library-shadowed")
    assert hidden["fixes"][0]["command"] == "unset LD_LIBRARY_PATH"


@pytest.mark.wheels
def test_dropping_the_first_of_two_old_copies_helps(doctor, tmp_path):
    copies = [tmp_path / name / "libstdc++.so.6" for name in ("one", "other")]
    path = os.pathsep.join(str(with_only_version(copy, "GLIBCXX_3.4")) for copy in copies)
    outcome = doctor(Case([shared_venv(CPU)], env={"LD_LIBRARY_PATH": path}), "--format", "json")
    # One preload cures both, so that is all there is to say.
    (finding,) = outcome.findings
    assert Path(finding["about"][0]) == copies[0]
    assert trials(finding) == ["worked", "helped"]


@each_recipe("standin-mismatch")
def test_a_fix_that_brings_in_another_file_with_the_fault_has_failed(recipe, doctor, tmp_path):
    case = recipe.build()
    folders = map(Path, case.env["LD_LIBRARY_PATH"].split(os.pathsep))
    driver = next(each / "libcuda.so.1" for each in folders if (each / "libcuda.so.1").exists())
    (tmp_path / "libcuda.so.1").write_bytes(driver.read_bytes())
    path = f"{case.env['LD_LIBRARY_PATH']}{os.pathsep}{tmp_path}"
    outcome = doctor(replace(case, env={**case.env, "LD_LIBRARY_PATH": path}), "--format", "json")
    finding = outcome.finding("driver-mismatch")
    assert (finding["confidence"], set(trials(finding))) == ("observed", {"failed", None})


@pytest.mark.wheels
def test_a_bundle_names_the_culprit_without_the_home_folder(doctor, tmp_path):
    home = tmp_path / "home" / "margarethe"
    library = home / "lib" / "libstdc++.so.6"
    home.mkdir(parents=True)
    env = {"HOME": home, "LD_LIBRARY_PATH": with_only_version(library, "GLIBCXX_3.4")}
    bundle = tmp_path / "bundle.zip"
    doctor(Case([shared_venv(CPU), "-o", bundle], "bundle", env))
    (finding,) = doctor("report", bundle, "--format", "json").findings
    assert finding["about"][0].endswith("/lib/libstdc++.so.6")
    assert (finding["about"][1:], trials(finding)) == (["LD_LIBRARY_PATH"], ["worked"] * 2)
    assert "margarethe" not in json.dumps(finding)
