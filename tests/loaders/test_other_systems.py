"""Roots made of other systems' real C libraries."""

import re
import shutil
from pathlib import Path

import pytest

from fixtures.environments import conda_package, debian_package
from fixtures.tools import only
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import libc_of
from ortdoctor.system.loader.start import start_process
from tests.support.elf_layouts import link_for, succeeds

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    ("machine", "triplet", "version"),
    [("64", "x86_64", "2.17"), ("aarch64", "aarch64", "2.28")],
)
def test_a_red_hat_root(machine, triplet, version):
    package = conda_package(f"sysroot_linux-{machine}={version}")
    files = Files(str(only(package, f"{triplet}-conda-linux-gnu/sysroot")))
    assert libc_of(files, "/usr/bin/iconv") == ("glibc", version)
    start = start_process(files, "/usr/bin/iconv", {}, "/").program
    assert succeeds(start)
    chosen = link_for(start, "libc.so.6").chosen
    assert (chosen.path, chosen.rule) == ("/lib64/libc.so.6", "default folder")


def test_glibc_2_41_has_dropped_the_legacy_subfolders(layout):
    system = only(debian_package("libc6", release="trixie"), "usr/lib/x86_64-linux-gnu")
    loader = str(system / "ld-linux-x86-64.so.2")
    layout.library("lib/tls/liba.so")
    plain = layout.library("lib/liba.so")
    program = layout.program("app", "liba.so", rpath="lib", flags=["--dynamic-linker", loader])
    [start] = layout.check(program, env={"LD_LIBRARY_PATH": str(system)})
    assert link_for(start, "liba.so").chosen.path == plain
    assert libc_of(Files(), program) == ("glibc", "2.41")


def test_a_musl_root(layout):
    interpreter = "/lib/ld-musl-x86_64.so.1"
    musl = only(debian_package("musl", release="trixie"), "usr/lib/x86_64-linux-musl/libc.so")
    shutil.copy(musl, layout.path(interpreter[1:]))
    version = re.search(r"Version (\S+)", layout.run(musl).stderr)[1]
    layout.program("native", flags=["--dynamic-linker", interpreter])
    layout.program("foreign")
    files = Files(str(layout.folder))
    assert libc_of(files, "/native") == ("musl", version)
    assert start_process(files, "/native", {}, "/") is None  # it is linked against glibc
    assert libc_of(files, "/foreign") == ("glibc", None)
    request = start_process(files, "/foreign", {}, "/").program.links[0]
    assert (Path(request.name).name, request.state) == ("ld-linux-x86-64.so.2", "missing")
