import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.cases import Case
from ortdoctor.diagnose.signatures.reading import symptoms_in

STUB = "[E:onnxruntime:Default] CUDA failure 34: stub \x1b]0;title\x07\x08 ; GPU=0 ; hostname=box\n"

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10, file=sys.stderr)
"""


def test_standard_input_as_text(doctor):
    outcome = doctor("explain", "-", stdin=STUB)
    assert outcome.exit_code == 0
    assert "CUDA error 34" in outcome.stdout
    assert "driver-is-stub" in outcome.stdout
    assert "ortdoctor check --require cuda" in outcome.stdout
    assert not {"\x1b", "\x07", "\x08"} & set(outcome.stdout)
    assert "box" not in outcome.stdout


def test_a_file_with_no_extension_as_json(doctor, tmp_path):
    (tmp_path / "output").write_text("Bus error (core dumped)", encoding="utf-16")
    outcome = doctor("explain", "output", "--format", "json")
    assert outcome.codes == ["files-damaged", "unexplained-crash"]
    assert {(f["confidence"], f["symptom"]) for f in outcome.findings} == {("suspected", 0)}


@pytest.mark.parametrize("text", ["", "all is well\n"])
def test_nothing_fits(doctor, text):
    outcome = doctor("explain", "-", stdin=text)
    assert (outcome.exit_code, outcome.stdout[:24]) == (3, "Nothing in this log fits")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.log", "gone.log cannot be read"),
        ("my crash.log", "my crash.log cannot be read"),
        (".", "cannot be read"),
        ("b.zip", "`ortdoctor report` reads a bundle"),
        ("libary-missing", "Did you mean library-missing?"),
    ],
)
def test_what_is_no_log(doctor, tmp_path, name, message):
    (tmp_path / "b.zip").write_bytes(b"PK\3\4")
    outcome = doctor("explain", name)
    assert (outcome.exit_code, message in outcome.stderr) == (2, True), str(outcome)


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kB only there")
@pytest.mark.slow
def test_100_mb_in_bounded_memory(tmp_path):
    noise = "2026-01-05 10:11:12.1 [I:onnxruntime:, bfc_arena.cc:339 Extend] Extended by 1024 B\n"
    log = tmp_path / "big.log"
    with log.open("w") as stream:
        stream.writelines([noise * 12_000] * 50)
        stream.writelines(["no line break " * 75_000] * 50)
        stream.write("\n" + STUB)
    assert log.stat().st_size > 100e6
    command = Case([log], "explain").command()

    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True)

    log.unlink()
    assert "line 600002: " in done.stdout
    assert "driver-is-stub" in done.stdout
    assert int(done.stderr) < 90  # MB


FRAGMENTS = st.sampled_from(
    [": cannot open shared object file:", "CUDA failure 35:", "onnxruntime", "\n", " ", "\u0130"]
)


@given(st.lists(st.one_of(st.text(), FRAGMENTS)))
def test_any_text_is_read_and_quoted_truly(parts):
    for symptom in symptoms_in(parts):
        for hit in symptom.hits:
            assert hit.text in hit.quote.replace(" ", "")


@pytest.mark.parametrize(
    "words",
    [
        ["ModuleNotFoundError: No module named 'onnxruntime'"],
        ["No", "module", "named", "onnxruntime"],
        ["/" + "long/" * 2000 + "\nNo module named 'onnxruntime'\n"],
    ],
)
def test_an_error_as_the_argument(doctor, words):
    outcome = doctor("explain", *words, "--format", "json")
    assert (outcome.exit_code, outcome.codes[0]) == (0, "ort-not-installed")


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("LoadLibrary failed with error 126", "library-missing"),
        ("cudaErrorNoKernelImageForDevice", "gpu-unsupported"),
    ],
)
def test_an_argument_need_not_mention_ort(doctor, error, code):
    assert doctor("explain", error, "--format", "json").codes[0] == code
