"""Function, file and line from an address, on files that gcc has just built."""

import pytest

from fixtures.tools import compile_c, run
from ortdoctor.system.binaries.function_symbols import symbols_starting
from ortdoctor.system.binaries.source_lines import SourceLine, source_lines

SOURCE = """#include <stdio.h>
static inline __attribute__((always_inline)) void *inner(void *(*ask)(void)) {
    return ask();
}
static void *caller(void) { return __builtin_return_address(0); }
void *(*volatile asker)(void) = caller;
extern char __executable_start;
int main(void) {
    char *address = inner(asker);
    printf("%ld", address - &__executable_start - 1);
}
"""


def lines_of_the_call(folder, *flags):
    (folder / "app.c").write_text(SOURCE)
    app = compile_c(folder / "app", folder / "app.c", "-fPIE", "-pie", *flags)
    return source_lines(str(app), int(run(app)))


@pytest.mark.parametrize("flags", [["-gdwarf-4", "-O0"], ["-gdwarf-5", "-O2"], ["-g", "-gz"]])
def test_an_inlined_call_has_the_line_of_each_function(tmp_path, flags):
    lines = lines_of_the_call(tmp_path, *flags)
    assert [(each.function, each.line) for each in lines] == [("inner", 3), ("main", 9)]
    assert all(each.file.endswith("app.c") for each in lines)


def test_without_dwarf_there_is_only_the_function(tmp_path):
    assert lines_of_the_call(tmp_path) == (SourceLine("main"),)
    assert list(symbols_starting(str(tmp_path / "app"), "caller", "all")) == ["caller"]
    assert symbols_starting(str(tmp_path / "app"), "caller", "exported") == {}


def test_a_stripped_or_damaged_file_gives_nothing(tmp_path):
    assert lines_of_the_call(tmp_path, "-s") == ()
    (tmp_path / "cut").write_bytes((tmp_path / "app").read_bytes()[:3000])
    assert source_lines(str(tmp_path / "cut"), 0x1100) == ()
    assert source_lines(str(tmp_path / "absent"), 0x1100) == ()
