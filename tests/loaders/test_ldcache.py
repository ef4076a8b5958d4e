"""Caches written by the real ldconfig, and read by a copy of the real loader."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

from fixtures.tools import run
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.glibc_hwcaps import Hwcaps
from ortdoctor.system.linux.loader.ldcache import LdCache
from tests.support.elf_layouts import INTERPRETER, link_for, succeeds

LDCONFIG = shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin")
FORMATS = ["new", "compat", "old"]


class PrivateEtc(Files):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def host_path(self, path):
        return str(self._folder / path[1:]) if path.startswith("/etc/") else path


def private_program(layout, *needs):
    """Its loader reads etc/ld.so.cache and etc/ld.so.preload from the working folder."""
    loader = layout.copy("ld-private.so", INTERPRETER)
    for name in (b"etc/ld.so.cache\0", b"etc/ld.so.preload\0"):
        layout.patch(loader, b"/" + name, name)
    return layout.program("app", *needs, flags=["--dynamic-linker", loader])


def write_cache(layout, *folders, kind="new"):
    """Made in a root of its own, which mirrors the layout's path, so that the host's is safe."""
    root = layout.folder / "root"
    shutil.rmtree(root, ignore_errors=True)
    paths = [layout.folder / folder for folder in folders]
    for path in paths:
        shutil.copytree(path, f"{root}{path}")
    (root / "etc").mkdir()
    (root / "etc/ld.so.conf").write_text("".join(f"{path}\n" for path in paths))
    run(LDCONFIG, "-X", "-c", kind, "-r", root)
    return Path(layout.copy("etc/ld.so.cache", root / "etc/ld.so.cache"))


def test_the_hosts_cache_reads_as_ldconfig_prints_it():
    cache = LdCache(Path("/etc/ld.so.cache").read_bytes())
    read = [(name, entry.path) for name in cache.names() for entry in cache.entries(name)]
    assert read == re.findall(r"^\t(\S+) \(.*\) => (.*)", run(LDCONFIG, "-p"), re.M)
    assert read


@pytest.mark.parametrize("kind", FORMATS)
def test_the_first_entry_of_this_machine_wins(layout, kind):
    layout.foreign("x86/liba.so", bits=32)
    first, second = layout.library("one/liba.so"), layout.library("two/liba.so")
    write_cache(layout, "x86", "one", "two", kind=kind)
    [start] = layout.check(private_program(layout, "liba.so"), files=PrivateEtc(layout.folder))
    link = link_for(start, "liba.so")
    assert (link.chosen.path, link.chosen.rule, link.skipped) == (first, "ld.so.cache", ())
    assert [place.path for place in link.shadowed] == [second]
    assert link_for(start, "libc.so.6").chosen.rule == "default folder"


def test_hwcaps_entries(layout):
    program = private_program(layout, "liba.so")
    levels = [f"glibc-hwcaps/{name}" for name in ("other", "x86-64-v2", "x86-64-v4", "x86-64-v3")]
    for subfolder in ["", "haswell", "avx512_1", "x86_64", "tls", *levels]:
        layout.library(f"lib/{subfolder}/liba.so")
        write_cache(layout, "lib")
        assert succeeds(layout.check(program, files=PrivateEtc(layout.folder))[0])


def test_a_stale_entry_hides_the_next(layout):
    stale = layout.library("one/liba.so")
    layout.library("two/liba.so")
    write_cache(layout, "one", "two")
    os.unlink(stale)
    [start] = layout.check(private_program(layout, "liba.so"), files=PrivateEtc(layout.folder))
    link = link_for(start, "liba.so")
    assert (link.state, [place.path for place in link.skipped]) == ("missing", [stale])


def test_the_preload_file(layout):
    layout.library("one.so", soname="liba.so")
    layout.library("two.so")
    Path(layout.path("etc/ld.so.preload")).write_text("./one.so # ./two.so\n")
    [start] = layout.check(private_program(layout, "liba.so"), files=PrivateEtc(layout.folder))
    assert link_for(start, "./one.so").chosen.rule == "/etc/ld.so.preload"


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_cache_gives_only_paths_that_it_holds(layout, kind):
    # ldconfig itself aborts on hwcaps entries in the older formats.
    for folder in ["lib", "lib/glibc-hwcaps/x86-64-v2", "lib/tls"][: 3 if kind == "new" else 1]:
        layout.library(f"{folder}/liba.so")
    sound = write_cache(layout, "lib", kind=kind).read_bytes()
    rng = random.Random(kind)
    answered = 0
    for _ in range(2000):
        content = bytearray(sound[: rng.choice([len(sound), rng.randrange(1, len(sound))])])
        for _ in range(rng.randint(0, 6)):
            content[rng.randrange(len(content))] = rng.choice([0, 255, rng.randrange(256)])
        paths = LdCache(bytes(content)).lookup("liba.so", "x86-64", Hwcaps("x86-64", (2, 36)))
        assert all(os.fsencode(path) in content for path in paths)
        answered += bool(paths)
    assert 0 < answered < 2000
