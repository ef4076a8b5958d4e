"""Start scripts, whose reading is held against the real shell and the real loader."""

import os
import subprocess

import pytest

from fixtures.native_apps import NEW, OLD, compile_app, linking, release, shared_release
from fixtures.recipes.native import started_by
from ortdoctor.collect.native.launchers import launchers_in
from ortdoctor.system.files import Files

SCRIPTS = [
    'export LD_LIBRARY_PATH="$(dirname "$0")/../lib:$LD_LIBRARY_PATH"',
    "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:`dirname $0`/../lib; export LD_LIBRARY_PATH",
    'cd "${0%/*}/.." || exit 1 # it\'s ours\nexport LD_LIBRARY_PATH=lib:$PWD/bin',
    """D="$( cd -- "$( dirname -- "${BASH_SOURCE[0]}" )" &> /dev/null && pwd )"
    export LD_LIBRARY_PATH="${D}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" """,
    """SELF=$(readlink -f "$0"); TOP=$(dirname "$SELF"); TOP=$(cd "$TOP/.." >/dev/null; pwd -P)
    LIB=${APP_LIB:-$TOP/lib}
    if [ -n "$LD_LIBRARY_PATH" ]; then
        LD_LIBRARY_PATH="$LIB:$LD_LIBRARY_PATH"
    else
        LD_LIBRARY_PATH="$LIB"
    fi""",
    """dirname=`dirname "$0"`
    tmp="${dirname#?}"
    if [ "${dirname%$tmp}" != "/" ]; then dirname=$PWD/$dirname; fi
    export LD_LIBRARY_PATH=$dirname/../lib""",
    'export LD_LIBRARY_PATH=/usr; LD_LIBRARY_PATH+=":$PWD/lib"',
    'set -e; pushd "$(dirname "$0")" >/dev/null; export LD_LIBRARY_PATH=../lib',
]


def read(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return launchers_in(Files(), str(folder), [str(folder / name)])


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_is_read_as_bash_runs_it(tmp_path, script):
    top = tmp_path / "my app"
    (top / "lib").mkdir(parents=True)
    show = 'IFS=:; for each in $LD_LIBRARY_PATH; do realpath -m "$each"; done'
    (launcher,) = read(top, "bin/start", f"#!/bin/bash\n{script}\n{show}\n")
    inherited = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": "/inherited"}
    real = subprocess.check_output(["bash", "bin/start"], cwd=top, env=inherited, text=True)
    assert launcher.is_understood
    assert launcher.applied(inherited)["LD_LIBRARY_PATH"].split(":") == real.splitlines()


@pytest.mark.parametrize(
    "script",
    [
        "LD_LIBRARY_PATH=lib/$(uname -m)",
        "LD_LIBRARY_PATH=$APP_HOME/lib",
        "LD_LIBRARY_PATH=/opt/not-installed-yet/lib",
        "case $1 in a) L=x64;; *) L=arm64;; esac; LD_LIBRARY_PATH=$L",
        "export LD_LIBRARY_PATH=lib; bin/prepare; cd bin; ./app",
        "LD_LIBRARY_PATH=lib\r\nbin/app\r\n",
        'eval "LD_LIBRARY_PATH=lib app"',
        "LD_LIBRARY_PATH=" + "$(" * 5000,
        "A=aaaaaaaa\n" + "A=$A$A\n" * 100 + "LD_LIBRARY_PATH=$A",
    ],
    ids=lambda script: script[:40],
)
def test_what_only_running_it_would_tell_is_not_claimed(tmp_path, script):
    (launcher,) = read(tmp_path, "start.sh", script)
    assert (launcher.is_understood, launcher.folders) == (False, ())


def test_a_script_that_is_cut_anywhere_is_read_to_its_end(tmp_path):
    text = "\n".join(SCRIPTS)
    counts = {len(read(tmp_path, "start.sh", text[:end])) for end in range(len(text))}
    assert counts == {0, 1}


def test_a_comment_sets_nothing(tmp_path):
    assert read(tmp_path, "start.sh", "  # LD_LIBRARY_PATH=lib\nexec app") == []


def test_a_batch_file_is_read(tmp_path):
    (launcher,) = read(tmp_path, "run.bat", '@set "PATH=%~dp0lib\\x64;%PATH%"\r\nbin\\app %*\r\n')
    assert launcher.applied({"PATH": "C:\\"}) == {"PATH": f"{tmp_path / 'lib/x64'};C:\\"}
    assert launcher.starts("bin/app.exe") and not launcher.starts("bin/other.exe")


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("path", "starts", "verdict", "codes"),
    [
        ("lib", True, "pass", []),
        ("lib64", False, "fail", ["library-off-path"]),
        ("$(echo lib)", True, "unknown", []),
    ],
)
def test_a_folder_is_judged_as_its_script_starts_it(doctor, tmp_path, path, starts, verdict, codes):
    top = tmp_path / "app"
    compile_app(top / "bin/app", *linking(release(top / "lib", NEW)))
    (top / "start.sh").write_text(f"LD_LIBRARY_PATH={path} exec bin/app\n")
    real = subprocess.run(["sh", "start.sh"], cwd=top, capture_output=True)
    outcome = doctor("check", top, "--static", "--format=json")
    assert (real.returncode == 0) == starts
    assert (outcome.json["verdict"], outcome.codes) == (verdict, codes)


@pytest.mark.wheels
def test_an_inherited_path_that_the_script_keeps_first_still_shadows(doctor, tmp_path):
    case = started_by(tmp_path / "app", "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:lib exec bin/app")
    old = {"LD_LIBRARY_PATH": shared_release(OLD)}
    outcome = doctor("check", *case.arguments, "--static", "--format=json", env=old)
    assert outcome.codes == ["library-shadowed"]

    alone = doctor("check", tmp_path / "app/bin/app", "--static", "--format=json")
    assert "the LD_LIBRARY_PATH that start.sh sets" in str(alone.json["not_checked"])


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("script", "other", "text", "verdict"),
    [
        ("LD_LIBRARY_PATH=lib64 bin/app", "notes", "", "fail"),
        ("LD_LIBRARY_PATH=lib bin/app; cd bin", "notes", "", "pass"),
        ("cd lib; LD_LIBRARY_PATH='/usr;' ../bin/app", "notes", "", "pass"),
        ("export LD_LIBRARY_PATH=lib\r\nbin/app", "notes", "", "unknown"),
        (". ./vars; LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/usr bin/app", "vars", "", "unknown"),
        (". ./env.sh; bin/app", "env.sh", "export LD_LIBRARY_PATH=$PWD/lib", "pass"),
        ("bin/app", "Dockerfile", "ENV LD_LIBRARY_PATH /app/lib", "unknown"),
    ],
)
def test_a_program_behind_a_library_of_its_own(doctor, tmp_path, script, other, text, verdict):
    case = started_by(tmp_path / "app", script)
    (tmp_path / "app" / other).write_text(text)
    report = doctor(case, "--static", "--format=json").json
    assert report["snapshot"]["native"]["entry"] == str(tmp_path / "app/bin/app")
    assert report["verdict"] == verdict
