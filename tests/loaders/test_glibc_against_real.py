"""The model against the real loader, in bulk."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.glibc import GlibcProcess
from tests.support.elf_layouts import INTERPRETER, Layout, loaded_by

NAMES = [f"lib{letter}.so.1" for letter in "abcdef"]
FOLDERS = ["one", "two", "deep/three", "bin", "."]


@pytest.mark.slow
def test_every_program_in_usr_bin():
    files = Files()
    programs = {os.path.realpath(path): str(path) for path in sorted(Path("/usr/bin").iterdir())}
    compared = 0
    for real, path in programs.items():
        if files.binary(path).interpreter != INTERPRETER:
            continue
        # Run so, the loader takes $ORIGIN from the path as given, and never starts the program.
        listing = subprocess.run(
            [INTERPRETER, real],
            env={"LD_TRACE_LOADED_OBJECTS": "1"},
            cwd="/",
            capture_output=True,
            text=True,
        ).stdout
        closure = GlibcProcess(files, path, {}, "/").program
        loaded = re.findall(r"(/\S+) \(0x", listing)
        assert sorted(map(os.path.realpath, loaded_by(closure))) == sorted(
            map(os.path.realpath, loaded)
        ), path
        missing = {link.name for link in closure.links if link.state == "missing"}
        assert missing == set(re.findall(r"(\S+) => not found", listing)), path
        compared += 1
    assert compared > 100


def search_path(rng, layout, home):
    def entry():
        folder = rng.choice([*FOLDERS, "absent", "alias"])
        relative = os.path.relpath(folder, home)
        spellings = [f"$ORIGIN/{relative}", f"${{ORIGIN}}/{relative}/", folder, "$ORIGIN", ""]
        return rng.choice([*spellings, str(layout.folder / folder)])

    return ":".join(entry() for _ in range(rng.randint(1, 4)))


def search_tags(rng, layout, home):
    tags = rng.choice([[], ["rpath"], ["rpath"], ["runpath"], ["rpath", "runpath"]])
    # The linker drops a list that is wholly empty.
    return {tag: search_path(rng, layout, home).strip(":") or "one" for tag in tags}


def place_library(rng, layout, folder, name, others):
    path = f"{folder}/{rng.choice([''] * 8 + ['glibc-hwcaps/x86-64-v2/', 'tls/'])}{name}"
    luck = rng.random()
    if luck < 0.06:
        layout.foreign(path, bits=rng.choice([32, 64]))
    elif luck < 0.08:
        Path(layout.path(path)).write_text("INPUT(libc.so.6)" * rng.choice([1, 100]))
    elif luck < 0.2 and others:
        layout.symlink(path, rng.choice(others))
    else:
        needs = rng.sample(NAMES, rng.choice([0, 1, 1, 2]))
        soname = rng.choice([True] * 6 + [None, rng.choice(NAMES)])
        needs = [need for need in needs if need not in (name, soname)]
        tags = search_tags(rng, layout, folder)
        others.append(layout.library(path, *needs, soname=soname, **tags))


@pytest.mark.parametrize("seed", range(int(os.environ.get("ORTDOCTOR_LAYOUTS", "40"))))
def test_random_layout(seed, tmp_path):
    rng = random.Random(seed)
    layout = Layout(tmp_path)
    layout.symlink("alias", "deep/three")
    libraries = []
    for folder in FOLDERS:
        for name in rng.sample(NAMES, rng.randint(3, 5)):
            place_library(rng, layout, folder, name, libraries)
    needs = rng.sample(NAMES, rng.randint(0, 2))
    program = layout.program("bin/program", *needs, **search_tags(rng, layout, "bin"))
    program = rng.choice([program, layout.symlink("deep/three/shortcut", program)])
    for _ in range(12):
        env = {}
        if rng.random() < 0.8:
            env["LD_LIBRARY_PATH"] = search_path(rng, layout, "bin")
        if rng.random() < 0.2:
            env["LD_PRELOAD"] = " ".join(rng.sample(NAMES + libraries, 2))
        opens = [
            rng.choice(["", "+"]) + rng.choice(NAMES + libraries[:: len(libraries) // 4])
            for _ in range(5)
        ]
        layout.check(program, *opens, env=env)
