"""One tiny layout for each rule. `layout.check` also holds the model against a real run."""

import os
import re
from pathlib import Path

import pytest

from fixtures.tools import compile_c
from ortdoctor.facts.snapshot.linking import Place
from ortdoctor.system.files import Files
from tests.support.elf_layouts import INTERPRETER, link_for, succeeds


def rules(places):
    return [place.rule for place in places]


@pytest.mark.parametrize(
    ("tag", "order"),
    [("rpath", ["RPATH", "LD_LIBRARY_PATH"]), ("runpath", ["LD_LIBRARY_PATH", "RUNPATH"])],
)
def test_the_variable_comes_between_rpath_and_runpath(layout, tag, order):
    own = layout.library("own/liba.so")
    layout.library("variable/liba.so")
    program = layout.program("bin/app", "liba.so", **{tag: "$ORIGIN/../own"})
    [start] = layout.check(program, env={"LD_LIBRARY_PATH": "variable"})
    link = link_for(start, "liba.so")
    assert rules([link.chosen, *link.shadowed]) == order
    assert Place(own, tag.upper(), program) in [link.chosen, *link.shadowed]
    assert link.searched == ()


@pytest.mark.parametrize(("tag", "works"), [("rpath", True), ("runpath", False)])
def test_only_rpath_is_inherited(layout, tag, works):
    layout.library("lib/liba.so", "libb.so")
    layout.library("lib/libb.so")
    [start] = layout.check(layout.program("app", "liba.so", **{tag: "$ORIGIN/lib"}))
    assert succeeds(start) == works


def test_a_runpath_turns_off_inherited_rpaths(layout):
    layout.library("lib/liba.so", "libb.so", runpath="/absent")
    layout.library("lib/libb.so")
    [start] = layout.check(layout.program("app", "liba.so", rpath="$ORIGIN/lib"))
    assert link_for(start, "libb.so").state == "missing"


def test_rpath_beside_a_runpath_is_not_inherited(layout):
    layout.library("lib/liba.so", "libb.so")
    layout.library("old/libb.so")
    [start] = layout.check(layout.program("app", "liba.so", rpath="old", runpath="lib"))
    assert link_for(start, "libb.so").state == "missing"


def test_dlopen_passes_on_the_rpath_of_the_program_but_not_of_its_caller(layout):
    host = layout.library("host/libhost.so", rpath="$ORIGIN")
    layout.library("host/libplugin.so", "libnear.so", "libfar.so")
    layout.library("host/libnear.so")
    layout.library("far/libfar.so")
    program = layout.program("app", rpath="$ORIGIN/far")
    *_, plugin = layout.check(program, host, "+libplugin.so")
    assert (plugin.links[0].kind, plugin.links[0].chosen.source) == ("late", host)
    assert link_for(plugin, "libfar.so").chosen.source == program
    assert link_for(plugin, "libnear.so").state == "missing"


def test_origin_follows_the_symlinks_of_a_program_but_not_of_a_library(layout):
    layout.program("real/app", "liba.so", runpath="$ORIGIN/links")
    layout.symlink(
        "real/links/liba.so", layout.library("store/liba.so", "libb.so", rpath="$ORIGIN")
    )
    layout.library("store/libb.so")
    [start] = layout.check(layout.symlink("bin/app", "../real/app"))
    assert link_for(start, "liba.so").chosen.path == layout.path("real/links/liba.so")
    assert link_for(start, "libb.so").state == "missing"


def test_dot_dot_after_a_symlink_leaves_its_target(layout):
    layout.library("deep/inner/liba.so", "libb.so", runpath="$ORIGIN/..")
    wanted = layout.library("deep/libb.so")
    layout.library("libb.so")
    layout.symlink("alias", "deep/inner")
    [start] = layout.check(layout.program("app", "liba.so", runpath="$ORIGIN/alias"))
    assert os.path.samefile(link_for(start, "libb.so").chosen.path, wanted)


@pytest.mark.parametrize("entry", ["$LIB", "${PLATFORM}", "x$PLATFORM-$LIB", "$LIBS", "$OTHER"])
def test_tokens(layout, entry):
    program = layout.program("app", "liba.so", runpath=f"$ORIGIN/{entry}")
    trace = layout.run(program, env={"LD_DEBUG": "libs"}).stderr
    folder = re.search(r"search path=(.*)\t\t\(RUNPATH", trace)[1].split(":")[-1]
    layout.library(f"{folder}/liba.so")
    assert succeeds(layout.check(program)[0])


@pytest.mark.parametrize(
    ("value", "works"), [("", False), (":", True), ("/absent:", True), ("/absent;.", True)]
)
def test_an_empty_entry_is_the_working_folder(layout, value, works):
    layout.library("liba.so")
    [start] = layout.check(layout.program("bin/app", "liba.so"), env={"LD_LIBRARY_PATH": value})
    assert succeeds(start) == works


def test_a_needed_name_may_be_a_path(layout):
    layout.library("lib/liba.so")
    [start] = layout.check(layout.program("app", "$ORIGIN/lib/liba.so"))
    assert link_for(start, "$ORIGIN/lib/liba.so").chosen.rule == "path"


def test_a_preload_answers_to_its_soname_and_shadows_the_search(layout):
    layout.library("first.so", soname="liba.so")
    own = layout.library("lib/liba.so")
    program = layout.program("app", "liba.so", runpath="$ORIGIN/lib")
    [start] = layout.check(program, env={"LD_PRELOAD": "absent.so ./first.so"})
    assert link_for(start, "absent.so").state == "missing"
    assert link_for(start, "./first.so").chosen.rule == "LD_PRELOAD"
    link = link_for(start, "liba.so")
    assert link.chosen == Place(layout.path("first.so"), "already loaded")
    assert link.shadowed == (Place(own, "RUNPATH", program),)


def test_one_file_under_several_names_is_loaded_once_and_shadows_nothing(layout):
    library = layout.library("lib/liba.so", soname=None)
    os.link(library, layout.path("lib/libb.so"))
    layout.symlink("other/liba.so", library)
    [start] = layout.check(layout.program("app", "liba.so", "libb.so", rpath="lib:other"))
    assert link_for(start, "liba.so").shadowed == ()
    assert link_for(start, "libb.so").chosen == Place(library, "already loaded")


def test_other_classes_and_machines_and_dangling_links_are_passed_over(layout):
    wrong = [
        layout.foreign("a/liba.so", bits=32),
        layout.foreign("b/liba.so"),
        layout.symlink("c/liba.so", "gone"),
    ]
    right = layout.library("d/liba.so")
    [start] = layout.check(layout.program("app", "liba.so", rpath="a:b:c:d"))
    link = link_for(start, "liba.so")
    assert (link.chosen.path, [place.path for place in link.skipped]) == (right, wrong)
    assert [start.binaries[path].machine for path in wrong] == ["x86", "aarch64", None]


@pytest.mark.parametrize("kind", ["empty", "short", "text", "folder", "program", "windows"])
def test_any_other_bad_file_ends_the_search(layout, kind):
    good = layout.library("good/liba.so")
    bad = Path(layout.path("bad/liba.so"))
    if kind == "folder":
        bad.mkdir()
    elif kind == "program":
        layout.program(bad)
    else:
        contents = {
            "empty": b"",
            "short": b"\x7fELF\2\1",
            "text": b"x" * 999,
            "windows": b"MZ" * 99,
        }
        bad.write_bytes(contents[kind])
    [start] = layout.check(layout.program("app", "liba.so", rpath="bad:good"))
    link = link_for(start, "liba.so")
    assert (link.chosen.path, link.shadowed[0].path) == (str(bad), good)
    assert start.binaries[str(bad)].damage


@pytest.mark.parametrize(
    "subfolders", [["glibc-hwcaps/x86-64-v4", "glibc-hwcaps/x86-64-v3"], ["tls", "x86_64/x86_64"]]
)
def test_hwcaps_subfolders(layout, subfolders):
    program = layout.program("app", "liba.so", rpath="lib")
    for subfolder in ["", "glibc-hwcaps/unknown", "haswell", "avx512_1", *subfolders[::-1]]:
        layout.library(f"lib/{subfolder}/liba.so")
        assert succeeds(layout.check(program)[0])


def test_nodeflib_bars_the_default_folders_and_their_cache_entries(layout):
    library = layout.library("liba.so", "libm.so.6", flags=["-z", "nodefaultlib"])
    _, opened = layout.check(layout.program("app"), library)
    assert rules(link_for(opened, "libm.so.6").searched) == ["ld.so.cache"]


@pytest.mark.parametrize(("script", "lacking"), [("V1", ("V2",)), ("V2", ()), (None, ())])
def test_symbol_versions(layout, script, lacking):
    def build(version):
        Path(layout.path("map")).write_text(f"{version} {{ global: *; }};")
        flags = ["--version-script", layout.path("map")] if version else []
        layout.library("lib/liba.so", flags=flags)

    build("V2")
    source = "void open_from_here(); int main(int n) { if (n > 9) open_from_here(); }"
    program = compile_c(layout.folder / "app", source, layout.path("lib/liba.so"), "-Wl,-z,lazy")
    build(script)
    env = {"LD_LIBRARY_PATH": "lib"}
    start = layout.model(str(program), env).program
    assert link_for(start, "liba.so").missing_versions == lacking
    assert ("version `V2' not found" in layout.run(program, env=env).stderr) == bool(lacking)


def test_a_cycle_ends(layout):
    layout.library("liba.so", "libb.so")
    layout.library("libb.so", "liba.so")
    [start] = layout.check(layout.program("app", "liba.so", rpath="$ORIGIN"))
    assert rules(link.chosen for link in start.links if link.name == "liba.so") == [
        "RPATH",
        "already loaded",
    ]


def test_every_missing_library_is_listed_with_where_it_was_sought(layout):
    layout.library("liba.so", "libgone3.so")
    program = layout.program("app", "libgone1.so", "liba.so", "libgone2.so", runpath="$ORIGIN")
    env = {"LD_LIBRARY_PATH": "/absent"}
    [start] = layout.check(program, env=env)
    missing = [link for link in start.links if link.state == "missing"]
    assert [link.name for link in missing] == ["libgone1.so", "libgone2.so", "libgone3.so"]
    defaults = re.findall(r"(\S+) \(system search", layout.run(INTERPRETER, "--help").stdout)
    searched = ["/absent", str(layout.folder), "/etc/ld.so.cache", *defaults]
    assert [place.path for place in missing[0].searched] == searched


def test_a_failed_dlopen_leaves_nothing_loaded(layout):
    broken = layout.library("one/libbroken.so", "liba.so", "libgone.so", runpath="$ORIGIN")
    sound = layout.library("two/libsound.so", "liba.so", runpath="$ORIGIN")
    layout.library("one/liba.so")
    wanted = layout.library("two/liba.so")
    *_, opened = layout.check(layout.program("app"), broken, sound)
    assert link_for(opened, "liba.so").chosen.path == wanted


def test_twins_do_not_share_what_they_load(layout):
    library, program = layout.library("liba.so"), layout.program("app")
    process = layout.model(program)
    twin = process.copy()
    twin.open(library, program)
    assert twin.open("liba.so", program).links[0].chosen.rule == "already loaded"
    assert process.open("liba.so", program).links[0].state == "missing"


def test_a_folder_that_cannot_be_listed_is_still_entered(layout):
    class Unlistable(Files):
        def listdir(self, path):
            self.unreadable[path] = "Permission denied"
            return []

    layout.library("lib/liba.so")
    assert succeeds(
        layout.check(layout.program("app", "liba.so", rpath="lib"), files=Unlistable())[0]
    )


def test_a_folder_is_visited_once_however_many_libraries_are_sought(layout):
    visits = []

    class Counting(Files):
        def host_path(self, path):
            visits.append(path)
            return path

    program = layout.program("app", *(f"lib{number}.so" for number in range(10)))
    folders = [os.path.dirname(layout.path(f"many/{number}/file")) for number in range(100)]
    layout.model(program, {"LD_LIBRARY_PATH": ":".join(folders)}, Counting())
    assert [path for path in visits if "/many/" in path] == folders
