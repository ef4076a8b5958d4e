"""The model of macOS's loader, against the rules of its manual page. No Mac has run these."""

import pytest

from fixtures.macos import link, mac_application, mac_root, mac_wheel_file
from ortdoctor.system.files import Files
from ortdoctor.system.loader.start import start_process
from ortdoctor.system.macos.mac import mac_platform
from tests.support.elf_layouts import link_for

pytestmark = pytest.mark.full


def request(root, name, program="/bin/app", **variables):
    return link_for(start_process(Files(str(root)), program, variables, "/").program, name)


def chosen(*arguments, **variables):
    place = request(*arguments, **variables).chosen
    return place and (place.path, place.rule)


def test_run_paths_are_inherited_and_relative_to_their_owner(tmp_path):
    link(tmp_path / "bin/app", "@rpath/a.dylib", kind="execute", rpaths=["@loader_path/../lib"])
    link(tmp_path / "lib/a.dylib", "@rpath/b.dylib", "@rpath/c.dylib", rpaths=["@loader_path/own"])
    for path in ("lib/own/b.dylib", "lib/b.dylib", "lib/c.dylib"):
        link(tmp_path / path)
    assert chosen(tmp_path, "@rpath/b.dylib") == ("/lib/own/b.dylib", "LC_RPATH")
    assert [x.path for x in request(tmp_path, "@rpath/b.dylib").shadowed] == ["/lib/b.dylib"]
    assert request(tmp_path, "@rpath/c.dylib").chosen.source == "/bin/app"


def test_the_variables_come_before_and_after_the_install_name(tmp_path):
    name = "@executable_path/a.dylib"
    link(tmp_path / "bin/app", name, kind="execute")
    own, _ = link(tmp_path / "bin/a.dylib"), link(tmp_path / "other/a.dylib")
    assert chosen(tmp_path, name, DYLD_LIBRARY_PATH="/no:/other")[0] == "/other/a.dylib"
    assert chosen(tmp_path, name, DYLD_FALLBACK_LIBRARY_PATH="/other")[0] == "/bin/a.dylib"
    own.unlink()
    assert chosen(tmp_path, name, DYLD_FALLBACK_LIBRARY_PATH="/other")[0] == "/other/a.dylib"
    assert request(tmp_path, name).state == "missing"


def test_a_framework_has_variables_of_its_own(tmp_path):
    name = "/opt/K.framework/Versions/A/K"
    link(tmp_path / "bin/app", name, kind="execute")
    link(tmp_path / "other/K.framework/Versions/A/K")
    assert chosen(tmp_path, name, DYLD_FRAMEWORK_PATH="/other")[1] == "DYLD_FRAMEWORK_PATH"
    assert chosen(tmp_path, name, DYLD_LIBRARY_PATH="/other") is None


@pytest.mark.parametrize(("sdk", "state"), [("13.3", "found"), ("14.0", "missing")])
def test_only_older_programs_fall_back_to_usr_local(tmp_path, sdk, state):
    link(tmp_path / "bin/app", "/gone/a.dylib", kind="execute", least="13.0", sdk=sdk)
    link(tmp_path / "usr/local/lib/a.dylib")
    assert request(tmp_path, "/gone/a.dylib").state == state


def test_a_file_for_the_other_machine_is_passed_over(tmp_path):
    link(tmp_path / "bin/app", "@rpath/a.dylib", kind="execute", rpaths=["/intel", "/arm"])
    link(tmp_path / "intel/a.dylib", machine="x86_64")
    assert request(tmp_path, "@rpath/a.dylib").state == "missing"
    link(tmp_path / "arm/a.dylib")
    found = request(tmp_path, "@rpath/a.dylib")
    assert (found.chosen.path, found.skipped[0].path) == ("/arm/a.dylib", "/intel/a.dylib")


def test_what_cannot_be_known_is_not_called_missing(tmp_path):
    names = ["/usr/lib/libSystem.B.dylib", "/opt/homebrew/lib/a.dylib", "@rpath/b.dylib"]
    library = link(tmp_path / "lib.dylib", *names, weak=["@loader_path/c.dylib"])
    afar = start_process(Files(), str(library), {}, "/").program
    assert [each.state for each in afar.links] == ["not-checked"] * 4
    assert request(tmp_path, names[1], program="/lib.dylib").state == "missing"


@pytest.mark.parametrize("with_ort", [True, False])
def test_deps_takes_an_application(doctor, tmp_path, with_ort):
    outcome = doctor("deps", mac_application(tmp_path, "1.22.0", with_ort=with_ort))
    assert outcome.exit_code == (0 if with_ort else 1), str(outcome)
    assert "/usr/lib/libSystem.B.dylib  not checked" in outcome.stdout
    assert "needs macOS 14.0, and is signed" in outcome.stdout


def test_deps_takes_a_wheel(doctor):
    wheel = mac_wheel_file("1.17.3")
    tree = doctor("deps", wheel, "--format=json").json
    assert tree["file"] == f"{wheel}/onnxruntime/capi/onnxruntime_pybind11_state.so"
    assert (tree["unresolved"], len(tree["binaries"][tree["file"]]["slices"])) == ([], 2)


@pytest.mark.parametrize(("shown", "release"), [("14.5", "macOS 14.5"), ("10.16", None)])
def test_the_release_that_is_shown_to_old_programs_is_not_believed(tmp_path, shown, release):
    link(mac_root(tmp_path, shown) / "lib.dylib")
    files = Files(str(tmp_path))
    assert mac_platform(files, files.binary("/lib.dylib")).release == release
