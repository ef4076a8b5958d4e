"""The loader's trace, from the real loader; and each parser on input that is cut or garbled."""

import json
import os
import random
import subprocess
import sys
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from fixtures.tools import compile_c
from ortdoctor.system.children.capture import Events, Output
from ortdoctor.system.linux.process import ld_debug as trace
from ortdoctor.system.linux.process.ld_debug import TraceSplitter
from tests.isolation.children import run_child


def trace_of_loading(folder, *names, then=""):
    body = f"""
        import contextlib, ctypes
        for name in {names!r}:
            with contextlib.suppress(OSError):
                library = ctypes.CDLL(name)
        {then}
        """
    return run_child(body, env={"LD_LIBRARY_PATH": str(folder)}).trace


def library(folder, name, source="int f(void) { return 1; }", *needs):
    flags = [f"-L{folder}", "-Wl,--no-as-needed", *(f"-l{need}" for need in needs)]
    return str(compile_c(folder / f"lib{name}.so", source, *flags, shared=True))


def test_a_missing_dependency_is_named_and_its_user_is_not_loaded(tmp_path):
    gone = library(tmp_path, "gone")
    user = library(tmp_path, "user", "", "gone")
    os.remove(gone)
    seen = trace_of_loading(tmp_path, "libuser.so", "libnever.so")
    assert [(search.name, search.late) for search in seen.failed] == [
        ("libgone.so", False),
        ("libnever.so", True),
    ]
    assert seen.failed[0].needed_by == user
    assert [path for path in seen.failed[0].tried if str(tmp_path) in path] == [gone]
    assert user not in seen.loaded
    assert seen.ends_in_search_for is None


def test_a_loaded_file_found_under_another_name_is_no_failure(tmp_path):
    real = library(tmp_path, "real")
    (tmp_path / "libalias.so").symlink_to(real)
    user = library(tmp_path, "user", "", "alias")
    seen = trace_of_loading(tmp_path, "libreal.so", "libuser.so")
    assert (seen.loaded[-2:], seen.failed) == ((real, user), ())


def test_an_undefined_symbol_is_an_error_and_a_failed_dlsym_is_not(tmp_path):
    library(tmp_path, "good")
    bad = library(tmp_path, "bad", "int absent(void); int f(void) { return absent(); }")
    seen = trace_of_loading(tmp_path, "libbad.so", "libgood.so", then="hasattr(library, 'other')")
    assert seen.errors == (f"{bad}: error: symbol lookup error: undefined symbol: absent",)
    lazy = "c = ctypes.CDLL(None); c.dlopen(b'libbad.so', os.RTLD_LAZY | os.RTLD_GLOBAL); c.f()"
    assert trace_of_loading(tmp_path, then=lazy).errors == seen.errors


def test_a_missing_symbol_version_is_an_error(tmp_path):
    def versioned(version):
        (tmp_path / "map").write_text(version + " { f; };")
        script = f"-Wl,--version-script={tmp_path / 'map'}"
        compile_c(tmp_path / "libv.so", "void f(void) {}", script, shared=True)

    versioned("NEW_2")
    library(tmp_path, "user", "void f(void); void g(void) { f(); }", "v")
    versioned("OLD_1")
    (error,) = trace_of_loading(tmp_path, "libuser.so").errors
    assert "version `NEW_2' not found" in error


def split(chunks):
    rest = []
    splitter = TraceSplitter(rest.append)
    for chunk in chunks:
        splitter.feed(chunk)
    splitter.close()
    return b"".join(rest), [process.finish() for process in splitter.processes.values()]


def cut(data, rng):
    edges = [0, *sorted(rng.randrange(len(data) + 1) for _ in range(20)), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


def test_a_real_trace_reads_the_same_however_it_is_cut_and_survives_garbling():
    script = "import os, ctypes; os.write(2, b'12:\\tmine'); ctypes.CDLL('libnever.so')"
    command = [sys.executable, "-c", script]
    real = subprocess.run(command, env={"LD_DEBUG": trace.LD_DEBUG}, capture_output=True).stderr
    whole = split([real])
    assert whole[0].startswith(b"12:\tmineTraceback")
    assert whole[1][0].failed[-1].name == "libnever.so"
    for seed in range(100):
        rng = random.Random(seed)
        pieces = cut(real, rng)
        assert split(pieces) == whole
        rng.shuffle(pieces)
        _, traces = split(piece + rng.randbytes(rng.randrange(3)) for piece in pieces)
        assert all(len(seen.loaded) < real.count(b"\n") for seen in traces)


def test_an_endless_trace_is_bounded():
    lines = (
        "{0:10}:\tfile=lib{1}.so [0];  dynamically loaded by x [0]\n{0:10}:\tcalling init: {1}\n"
    )
    _, (seen,) = split(lines.format(1, number).encode() for number in range(5000))
    assert (len(seen.loaded), len(seen.failed)) == (trace.MOST_LOADED, trace.MOST_FAILURES)
    assert seen.failed[-1].name == "lib4999.so"


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["stage", "started", "run", "x"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["event", "name"]), inner),
    max_leaves=4,
)


@given(st.lists(st.binary() | JSON.map(lambda value: json.dumps(value).encode())), st.randoms())
def test_garbage_on_the_channel_costs_no_later_event(lines, rng):
    events = Events()
    data = b"\n".join([*lines, b"[" * 100_000, b'{"event": "last"}', b'{"event": "done"'])
    for chunk in cut(data, rng):
        events.feed(chunk)
    assert events.kept[-1] == {"event": "last"}
    assert events.stage in (None, "run")
    assert not events.done


@given(st.binary())
def test_output_never_holds_a_control_character(data):
    output = Output()
    output.feed(data + b"\x1b")
    assert all(c in "\t\n" or not (c < " " or "\x7f" <= c <= "\x9f") for c in output.text())
