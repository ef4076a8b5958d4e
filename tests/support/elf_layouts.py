"""Tiny compiled libraries and programs, and what the real loader makes of them."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

from fixtures.cache import cached
from fixtures.tools import compile_c, run, tool
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.glibc import GlibcProcess
from ortdoctor.system.loader.links import failed

INTERPRETER = "/lib64/ld-linux-x86-64.so.2"

# The volatile keeps dlopen from being a tail call, which would hide its caller.
_LIBRARY = """
void *dlopen(const char *, int);
void *open_from_here(const char *name) { void *volatile handle = dlopen(name, 2); return handle; }
"""
# Opens each argument: "name" itself, and "+name" from the library that was opened last.
PROGRAM = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *info, size_t size, void *data) {
    return printf("loaded %s\\n", info->dlpi_name) < 0;
}
int main(int count, char **names) {
    void *last = 0;
    for (int i = 1; i < count; i++) {
        const char *name = names[i] + (names[i][0] == '+');
        void *(*other)(const char *) = name != names[i] && last ? dlsym(last, "open_from_here") : 0;
        void *handle = other ? other(name) : dlopen(name, RTLD_NOW);
        printf("opened %d\\n", handle != 0);
        if (handle) last = handle;
    }
    return dl_iterate_phdr(show, 0);
}
"""


@cached
def _objects(folder):
    compile_c(folder / "library.o", _LIBRARY, "-c", "-fPIC")
    compile_c(folder / "program.o", PROGRAM, "-c", "-fPIC")
    return folder


class Layout:
    """Paths are relative to one folder, which is also the working folder of every run."""

    def __init__(self, folder):
        self.folder = Path(os.path.realpath(folder))
        self.folder.mkdir(exist_ok=True)
        self._objects = Path(_objects())
        self._stubs = {}

    def path(self, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return str(path)

    def library(self, name, *needs, soname=True, flags=(), **search):
        soname = Path(name).name if soname is True else soname
        naming = ["-soname", soname] if soname else []
        options = [*naming, *flags, *self._link_options(needs, **search)]
        run(tool("ld"), "-shared", "-o", self.path(name), self._objects / "library.o", *options)
        return self._finish(name, search)

    def program(self, name, *needs, flags=(), **search):
        options = [*flags, *self._link_options(needs, **search)]
        passed = [part for option in options for part in ("-Xlinker", option)]
        run(tool("gcc"), "-o", self.path(name), self._objects / "program.o", *passed, "-ldl")
        return self._finish(name, search)

    def _link_options(self, needs, rpath=None, runpath=None):
        options = ["--no-as-needed", *map(self._stub, needs)]
        if runpath is not None:
            options += ["--enable-new-dtags", "-rpath", runpath]
            # No linker writes both tags, so the RPATH travels as an audit entry.
            return options + (["--depaudit", rpath] if rpath else [])
        return options + (["--disable-new-dtags", "-rpath", rpath] if rpath is not None else [])

    def _finish(self, name, search):
        if search.get("rpath") and search.get("runpath") is not None:
            self.patch(name, struct.pack("<q", 0x6FFFFEFB), struct.pack("<q", 15))
        return self.path(name)

    def _stub(self, name):
        if name not in self._stubs:
            self._stubs[name] = self.library(f"stubs/{len(self._stubs)}", soname=name)
        return self._stubs[name]

    def patch(self, name, old, new):
        path = Path(self.path(name))
        content = path.read_bytes()
        assert old in content
        path.write_bytes(content.replace(old, new.ljust(len(old), b"\0")))

    def foreign(self, name, *, bits=64, machine=183):
        """A library whose header claims another class or machine; by default aarch64."""
        if bits == 32:
            source = self.folder / "empty32.o"
            run(tool("as"), "--32", "-o", source)
            run(tool("ld"), "-m", "elf_i386", "-shared", "-o", self.path(name), source)
        else:
            self.library(name)
            self.set_machine(name, machine)
        return self.path(name)

    def set_machine(self, name, machine):
        with open(self.path(name), "r+b") as file:
            file.seek(18)
            file.write(struct.pack("<H", machine))

    def symlink(self, name, target):
        os.symlink(target, self.path(name))
        return self.path(name)

    def copy(self, name, source):
        return shutil.copy(source, self.path(name))

    def run(self, *command, env=None):
        options = {"capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(command, env=env or {}, cwd=self.folder, **options)

    def model(self, program, env=None, files=None):
        return GlibcProcess(files or Files(), program, env or {}, str(self.folder))

    def check(self, program, *opens, env=None, files=None):
        """Asserts that the model agrees with a real run, and returns the model's closures."""
        process = self.model(program, env, files)
        closures = [process.program]
        real = self.run(program, *opens, env=env)
        assert (real.returncode == 0) == succeeds(process.program), real.stderr
        if real.returncode:
            return closures
        last = program
        for name in opens:
            closures.append(process.open(name.lstrip("+"), last if name[0] == "+" else program))
            last = closures[-1].root if succeeds(closures[-1]) else last
        opened = re.findall("^opened (.)", real.stdout, re.M)
        assert [succeeds(closure) for closure in closures[1:]] == [flag == "1" for flag in opened]
        predicted = [path for part in closures if succeeds(part) for path in loaded_by(part)]
        loaded = re.findall("^loaded (.+)", real.stdout, re.M)
        assert self.real_files(predicted) == self.real_files(loaded)
        return closures

    def real_files(self, paths):
        """In order, without the loader and the vDSO, which have no place in that order."""
        paths = (path for path in paths if not Path(path).name.startswith(("ld-", "linux-vdso")))
        return [os.path.realpath(self.folder / path) for path in paths]


def succeeds(closure):
    return not any(failed(link, closure) for link in closure.links if link.kind != "preload")


def loaded_by(closure):
    links = (link for link in closure.links if not failed(link, closure))
    return [link.chosen.path for link in links if link.chosen.rule != "already loaded"]


def link_for(closure, name):
    """The first request for a name."""
    return next(link for link in closure.links if link.name == name)
