"""The model is told less than the child, whose real list of loaded files then corrects it."""

import re
from pathlib import Path

from ortdoctor.facts.snapshot.linking import Place
from ortdoctor.facts.snapshot.process import FailedSearch, LoaderTrace
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.reconcile import reconcile
from tests.support.elf_layouts import link_for


def trace_of(layout, *command, env=None, failed=()):
    loaded = re.findall("^loaded (/.+)", layout.run(*command, env=env).stdout, re.M)
    return LoaderTrace(tuple(loaded), failed)


def test_a_right_prediction_is_kept(layout):
    layout.library("real/liba.so")
    layout.symlink("alias", "real")
    program = layout.program("app", "liba.so")
    start = layout.model(program, {"LD_LIBRARY_PATH": "real"}).program
    trace = trace_of(layout, program, env={"LD_LIBRARY_PATH": layout.path("alias")})
    assert reconcile(start, trace, Files()) is start
    assert reconcile(start, LoaderTrace(), Files()) is start


def test_another_file_brings_its_own_dependencies(layout):
    predicted = layout.library("one/liba.so", "libgone.so")
    real = layout.library("two/liba.so", "libb.so")
    extra = layout.library("two/libb.so")
    program = layout.program("app", "liba.so")
    start = layout.model(program, {"LD_LIBRARY_PATH": "one:two"}).program
    trace = trace_of(layout, program, env={"LD_LIBRARY_PATH": layout.path("two")})
    seen = reconcile(start, trace, Files())
    link = link_for(seen, "liba.so")
    assert (link.chosen, link.predicted) == (Place(real, "observed"), predicted)
    assert [place.path for place in link.shadowed] == [predicted]
    assert link_for(seen, "libb.so").chosen.path == extra
    assert {link.state for link in seen.links} == {"found"}
    assert {program, predicted, real, extra} <= set(seen.binaries)


def test_a_library_opened_earlier_by_path_is_not_missing(layout):
    early = layout.library("wheel/renamed.so", soname="liba.so")
    plugin, program = layout.library("libplugin.so", "liba.so"), layout.program("app")
    closure = layout.model(program).open(plugin, program)
    link = link_for(
        reconcile(closure, trace_of(layout, program, early, plugin), Files()), "liba.so"
    )
    assert (link.state, link.chosen.path, link.searched) == ("found", early, ())


def test_a_library_opened_after_the_search_failed_is_still_missing(layout):
    late = layout.library("wheel/liba.so")
    plugin, program = layout.library("libplugin.so", "liba.so"), layout.program("app")
    closure = layout.model(program).open(plugin, program)
    trace = trace_of(layout, program, plugin, late, failed=(FailedSearch("liba.so", plugin),))
    assert reconcile(closure, trace, Files()) is closure


def test_a_failed_search_wins_only_for_the_library_that_made_it(layout):
    library = layout.library("liba.so", "libm.so.6")
    program = layout.program("app", "liba.so", rpath="$ORIGIN")
    start = layout.model(program).program

    def after_failure_of(asker):
        failure = FailedSearch("liba.so", asker, tried=("/opt/liba.so",))
        return reconcile(start, LoaderTrace(failed=(failure,)), Files())

    assert after_failure_of("/other.so") is start
    seen = after_failure_of(program)
    link = link_for(seen, "liba.so")
    assert (link.state, link.chosen, link.predicted) == ("missing", None, library)
    assert link.searched == (Place("/opt", "observed"),)
    assert library not in {link.needed_by for link in seen.links}


def test_the_root_of_a_dlopen_follows_the_file_that_was_loaded(layout):
    real, program = layout.library("lib/liba.so"), layout.program("app")
    closure = layout.model(program).open("liba.so", program)
    trace = trace_of(layout, program, "liba.so", env={"LD_LIBRARY_PATH": layout.path("lib")})
    assert reconcile(closure, trace, Files()).root == real


def test_a_search_that_ends_on_a_damaged_file_is_not_a_miss(layout):
    program, bad = layout.program("app", "liba.so"), layout.path("bad/liba.so")
    Path(bad).write_text("not a library")
    trace = LoaderTrace(failed=(FailedSearch("liba.so", program, tried=("/absent/liba.so", bad)),))
    foreseen = layout.model(program, {"LD_LIBRARY_PATH": "bad"}).program
    assert reconcile(foreseen, trace, Files()) is foreseen
    seen = reconcile(layout.model(program).program, trace, Files())
    assert link_for(seen, "liba.so").chosen == Place(bad, "observed")
    assert seen.binaries[bad].damage
