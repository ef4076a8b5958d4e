"""The model of musl's loader against the real one, on seeded random layouts."""

import os
import random
import re
from pathlib import Path

import pytest

from fixtures.cache import cached
from fixtures.environments import debian_package
from fixtures.tools import compile_c, only, run, tool
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.musl import MuslProcess
from ortdoctor.system.loader.start import start_process
from tests.support.elf_layouts import PROGRAM, Layout

pytestmark = pytest.mark.full
NAMES = [f"lib{letter}.so.1" for letter in "abgdef"]
FOLDERS = ["one", "two", "deep/three", "bin", "."]


def musl():
    return debian_package("musl", "musl-dev", release="bookworm")


@cached
def _program_object(folder):
    headers = ["-nostdinc", "-isystem", only(musl(), "usr/include/*-musl")]
    return compile_c(folder / "program.o", PROGRAM, "-c", "-fPIC", *headers)


class MuslLayout(Layout):
    """The loader lies in the layout, and so it reads the layout's own etc/ld-musl-*.path."""

    def program(self, name, *needs, **search):
        libc = self.copy("lib/ld-musl-x86_64.so.1", only(musl(), "lib/*-musl/libc.so"))
        start = only(musl(), "usr/lib/*-musl/Scrt1.o")
        options = ["-pie", "--dynamic-linker", libc, *self._link_options(needs, **search)]
        options += ["-L", only(musl(), "lib/*-musl"), "-lc"]
        run(tool("ld"), "-o", self.path(name), start, _program_object(), *options)
        return self._finish(name, search)

    def model(self, program, env=None, files=None):
        process = start_process(Files(), program, env or {}, str(self.folder))
        assert isinstance(process, MuslProcess)
        return process

    def real_files(self, paths):
        # musl lists the program itself too.
        files = super().real_files(path for path in paths if not re.match(r"linux-|\[", path))
        return [path for path in files if not path.endswith("/bin/program")]


def search_path(rng, layout, home):
    def entry():
        folder = rng.choice([*FOLDERS, "absent", "alias"])
        relative = os.path.relpath(folder, home)
        spellings = [f"$ORIGIN/{relative}", f"${{ORIGIN}}/{relative}/", folder, "$ORIGIN", ""]
        return rng.choice([*spellings, str(layout.folder / folder)] * 4 + ["$LIB"])

    return ":".join(entry() for _ in range(rng.randint(1, 4)))


def search_tags(rng, layout, home):
    tags = rng.choice([[], ["rpath"], ["runpath"], ["rpath", "runpath"]])
    return {tag: search_path(rng, layout, home).strip(":") or "one" for tag in tags}


def place_library(rng, layout, folder, name, others):
    path, luck = f"{folder}/{name}", rng.random()
    if luck < 0.03:
        layout.foreign(path, bits=32)
    elif luck < 0.06:
        Path(layout.path(path)).write_text("INPUT(libc.so)" * rng.choice([1, 100]))
    elif luck < 0.2 and others:
        layout.symlink(path, rng.choice([*others, "nowhere"]))
    else:
        needs = rng.sample([*NAMES, "libm.so.6"], rng.choice([0, 1, 1, 2]))
        soname = rng.choice([True] * 4 + [None, rng.choice(NAMES)])
        needs = [need for need in needs if need not in (name, soname)]
        others.append(
            layout.library(path, *needs, soname=soname, **search_tags(rng, layout, folder))
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("ORTDOCTOR_LAYOUTS", "20"))))
def test_random_layout(seed, tmp_path):
    rng, layout, libraries = random.Random(seed), MuslLayout(tmp_path), []
    layout.symlink("alias", "deep/three")
    for folder in FOLDERS:
        for name in rng.sample(NAMES, rng.randint(3, 5)):
            place_library(rng, layout, folder, name, libraries)
    if rng.random() < 0.7:
        folders = [str(layout.folder / folder) for folder in rng.sample(FOLDERS, 2)]
        Path(layout.path("etc/ld-musl-x86_64.path")).write_text(rng.choice(":\n").join(folders))
    needs = rng.sample(NAMES, rng.randint(0, 2))
    program = layout.program("bin/program", *needs, **search_tags(rng, layout, "bin"))
    program = rng.choice([program, layout.symlink("deep/three/shortcut", program)])
    for _ in range(12):
        env = {}
        if rng.random() < 0.6:
            env["LD_LIBRARY_PATH"] = search_path(rng, layout, "bin")
        if rng.random() < 0.2:
            env["LD_PRELOAD"] = " ".join(rng.sample(NAMES + libraries, 2))
        choices = NAMES + libraries[:: len(libraries) // 4]
        opens = [rng.choice(["", "+"]) + rng.choice(choices) for _ in range(5)]
        layout.check(program, *opens, env=env)


def test_a_missing_library_is_named_in_a_musl_image(doctor, tmp_path):
    layout = MuslLayout(tmp_path / "root")
    layout.library("usr/lib/libonnxruntime.so.1", "libabsl_base.so.2407")
    program = layout.program("usr/bin/server", "libonnxruntime.so.1")
    run(tool("patchelf"), "--set-interpreter", "/lib/ld-musl-x86_64.so.1", program)
    arguments = ["check", "--root", layout.folder, "/usr/bin/server", "--format=json"]
    assert doctor(*arguments).finding("library-missing")["about"] == ["libabsl_base.so.2407"]
    layout.library("usr/local/lib/libabsl_base.so.2407")
    assert doctor(*arguments).alarms == []
