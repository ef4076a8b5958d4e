import random
import re
import tracemalloc
from pathlib import Path

import pytest

from fixtures.tools import compile_c, run
from ortdoctor.system.binaries import read_binary
from ortdoctor.system.binaries.elf import (
    exported_symbols,
    find_section,
    has_export,
    imported_symbols,
)
from tests.support.elf_layouts import INTERPRETER, Layout

SOURCE = """
#include <stdio.h>
extern void optional(void) __attribute__((weak));
char zeroes[99], data[9000] = {1};
static int hidden(void) { return puts("hello"); }
int offered(void) { if (optional) optional(); return hidden(); }
"""


@pytest.fixture(scope="module", params=["gnu", "sysv"])
def library(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elf")
    (folder / "map").write_text("V1 { global: offered; data; zeroes; local: *; };")
    options = f"-Wl,--hash-style={request.param},-soname,liba.so.1,--version-script,{folder}/map"
    search = "-Wl,--enable-new-dtags,-rpath,$ORIGIN::/opt"
    return compile_c(folder / "liba.so", SOURCE, options, search, shared=True)


def test_headers(library):
    binary = read_binary(str(library))
    assert (binary.format, binary.bits, binary.machine) == ("elf", 64, "x86-64")
    assert (binary.soname, binary.needed) == ("liba.so.1", ("libc.so.6",))
    assert (binary.rpath, binary.runpath) == ((), ("$ORIGIN", "", "/opt"))
    assert binary.versions_needed == {"libc.so.6": ("GLIBC_2.2.5",)}
    assert binary.versions_defined == ("V1",)
    assert not (binary.damage or binary.is_program or binary.executable_stack)


def test_symbols_need_no_section_headers(library, tmp_path):
    cut = tmp_path / "cut.so"
    cut.write_bytes(library.read_bytes()[:-100])
    for path in map(str, (library, cut)):
        assert ("puts", "GLIBC_2.2.5", "libc.so.6", False, False) in imported_symbols(path)
        assert ("optional", None, None, True, False) in imported_symbols(path)
        assert ("offered", "V1", None, False, False) in exported_symbols(path)
        names = ("offered", "hidden", "puts", "")
        assert [name for name in names if has_export(path, name)] == ["offered"]
    assert find_section(str(cut), ".data") is None


def test_a_section(library):
    offset, size = find_section(str(library), ".rodata")
    assert library.read_bytes()[offset : offset + size] == b"hello\0"
    assert find_section(str(library), ".absent") is None


def test_symbols_agree_with_nm(tmp_path):
    silent = compile_c(tmp_path / "libsilent.so", SOURCE, "-fvisibility=hidden", shared=True)
    for path in (run("gcc", "-print-file-name=libm.so.6").strip(), "/bin/sh", str(silent)):
        for flag, read in ("--defined-only", exported_symbols), ("-u", imported_symbols):
            listed = re.findall(r" [A-Za-z] ([^@\n]+)", run("nm", "-D", flag, path))
            assert sorted(symbol.name for symbol in read(path)) == sorted(listed), path
        assert all(has_export(path, symbol.name) for symbol in exported_symbols(path)[::20])


@pytest.mark.parametrize(
    ("flags", "interpreter"),
    [("-pie", INTERPRETER), ("-no-pie", INTERPRETER), ("-static", None), ("-static-pie", None)],
)
def test_programs(tmp_path, flags, interpreter):
    binary = read_binary(str(compile_c(tmp_path / "app", "int main() {}", "-fPIE", flags)))
    assert (binary.is_program, binary.interpreter, binary.damage) == (True, interpreter, None)


def test_executable_stack(tmp_path):
    assert read_binary(Layout(tmp_path).library("a.so", flags=["-z", "execstack"])).executable_stack


def test_object_and_debug_files_are_not_libraries(library, tmp_path):
    run("objcopy", "--only-keep-debug", library, tmp_path / "debug")
    assert read_binary(str(tmp_path / "debug")).damage == "it has no dynamic section"
    assert "object file" in read_binary(str(compile_c(tmp_path / "a.o", SOURCE, "-c"))).damage


def test_a_cut_file_is_damaged_from_where_the_loader_would_miss_bytes(library, tmp_path):
    layout, whole = Layout(tmp_path), library.read_bytes()
    program = layout.program("app")
    loads = re.findall(r"LOAD +(\S+) +\S+ +\S+ +(\S+)", run("readelf", "-lW", library))
    end = max(int(offset, 16) + int(size, 16) for offset, size in loads)
    last_page = (end - 1) // 4096 * 4096
    for size in (0, 3, 63, 64, 500, 4096, last_page, last_page + 1, end - 1, end, len(whole) - 100):
        cut = tmp_path / f"{size}.so"
        cut.write_bytes(whole[:size])
        assert bool(read_binary(str(cut)).damage) == (size < end), size
        # Within the last page the loader notices nothing, and the lost data reads as zeroes.
        assert ("opened 1" in layout.run(program, cut).stdout) == (size > last_page), size


def test_damage_never_raises_or_takes_much_memory(library, tmp_path):
    rng, whole, path = random.Random(0), library.read_bytes(), str(tmp_path / "damaged.so")
    dynamic = find_section(str(library), ".dynamic")
    places = [*range(0, 1500, 2), *range(dynamic.offset, dynamic.offset + dynamic.size, 4)]
    verdicts = set()
    tracemalloc.start()
    try:
        for _ in range(120):
            content = bytearray(whole)
            for place in rng.sample(places, rng.choice([2, 10, 40])):
                content[place : place + 4] = rng.choice([b"\xff" * 4, bytes(4), rng.randbytes(4)])
            Path(path).write_bytes(content)
            verdicts.add(read_binary(path).damage is None)
            exported_symbols(path), has_export(path, "offered"), find_section(path, ".data")
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("content", "damage"),
    [
        (b"", "an empty file"),
        (b"liba.so.1.2", "a text file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"\x7fELF" + b"\x09" * 99, "its ELF header is invalid"),
    ],
)
def test_what_a_file_is_instead(tmp_path, content, damage):
    (tmp_path / "a.so").write_bytes(content)
    assert read_binary(str(tmp_path / "a.so")).damage.startswith(damage)
