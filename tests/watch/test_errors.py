"""ORT's errors are recorded where they happen, whatever the program then does with them."""

import shutil
import subprocess

import pytest

from fixtures.environments import shared_venv
from fixtures.recipes.programs import CPU_WHEEL, program
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

BAD_RUN = "session().run(None, {'x': X.astype('float64')})"


@pytest.fixture
def snapshot_of(tmp_path):
    def run(body, venv=None, start="", **fields):
        case = program(tmp_path, body, venv, ["--no-trials"], **fields)
        script = case.arguments[-1]
        script.write_text(start + script.read_text())
        outcome = diagnose_case(case, folder=tmp_path)
        assert "s3cret" not in outcome.stdout
        assert not outcome.json["snapshot"]["program"]["incomplete"], outcome.json["not_checked"]
        return outcome.json["snapshot"]

    return run


def errors(snapshot, *names):
    return [tuple(error[name] for name in names) for error in snapshot["program"]["errors"]]


def test_caught_errors_are_recorded_with_their_feeds_and_counted(snapshot_of):
    snapshot = snapshot_of(
        """
        import contextlib, threading
        made = session()
        made.run(None, {"x": X})
        def fail(call, *arguments):
            with contextlib.suppress(Exception):
                call(*arguments)
        for _ in range(5000):
            fail(made.run, None, {"x": X.astype("float64")})
        value = onnxruntime.OrtValue.ortvalue_from_numpy(X[0])
        worker = threading.Thread(target=fail, args=(made.run_with_ort_values, None, {"x": value}))
        worker.start(); worker.join()
        fail(made.run, None, {"z": [["s3cret"]]})
        fail(made.run, 5, {"x": numpy.array(["s3cret"])})
        fail(made.run_with_iobinding, made.io_binding())
        fail(made.run_async, None, {}, print, "s3cret")
        fail(onnxruntime.InferenceSession, 5)
        fail(onnxruntime.InferenceSession, "absent.onnx")
        fail(onnxruntime.InferenceSession, b"s3cret")
        class Own(dict):
            def keys(self):
                raise KeyError("s3cret")
        fail(made.run, None, Own())
        """
    )
    assert errors(snapshot, "during", "session", "count", "fatal") == [
        ("run", 0, 5000, False),
        *[("run", 0, 1, False)] * 5,
        *[("session", index, 1, False) for index in (None, 1, 2)],
    ]
    feeds = [feed and tuple(feed[0].values()) for (feed,) in errors(snapshot, "feed")]
    assert feeds[:3] == [
        ("x", "float64", ["3", "4", "5"], False),
        ("x", "float32", ["4", "5"], False),
        ("z", "list", ["1", "1"], False),
    ]
    declared = [{"name": "x", "type": "float32", "shape": ["3", "4", "5"], "is_optional": False}]
    assert errors(snapshot, "declared")[0] == (declared,)
    sessions = [(each["ran"], each["model_size"]) for each in snapshot["program"]["sessions"]]
    assert sessions == [(True, 103), (False, None), (False, 6)]
    assert (snapshot["model"]["path"], snapshot["model"]["session"]) == ("(given as bytes)", 2)


def test_errors_that_differ_only_in_numbers_do_not_crowd_out_a_later_one(snapshot_of):
    snapshot = snapshot_of(
        """
        made = session()
        for feed in [*({"x": numpy.zeros((n, 1, 1), "f")} for n in range(3000)), {}]:
            try:
                made.run(None, feed)
            except Exception:
                pass
        """
    )
    found = errors(snapshot, "text", "count")
    assert len(found) < 10 and sum(count for _, count in found) == 3001
    assert "are missing from input feed" in found[-1][0]


@pytest.mark.parametrize(
    ("handler", "fatal"),
    [
        ("raise", True),
        ("raise KeyError('s3cret')", True),
        ("sys.exit(str(error))", True),
        ("raise SystemExit(2)", True),
        ("sys.exit(0)", False),
        ("pass\nsys.exit(3)", False),
        ("kept = error\nraise KeyError('s3cret')", False),
    ],
)
def test_an_error_is_fatal_if_the_process_ends_while_handling_it(snapshot_of, handler, fatal):
    snapshot = snapshot_of(f"try: {BAD_RUN}\nexcept Exception as error: {handler}")
    assert errors(snapshot, "during", "fatal") == [("run", fatal)]
    assert snapshot["model"] is None  # the feed is plainly at fault


def test_what_ends_a_thread_or_a_worker_is_recorded_if_it_is_orts(snapshot_of):
    snapshot = snapshot_of(
        f"""
        import multiprocessing, threading
        for kind, work in [
            (multiprocessing.Process, lambda: {BAD_RUN}),
            (threading.Thread, lambda: onnxruntime.OrtValue.ortvalue_from_numpy(X, "nowhere")),
            (threading.Thread, lambda: int("s3cret")),
        ]:
            worker = kind(target=work)
            worker.start(); worker.join()
        """
    )
    assert errors(snapshot, "during", "fatal") == [("run", True), ("other", False)]


def test_a_caught_import_is_recorded_with_the_cause_that_it_printed(snapshot_of):
    start = "try: import onnxruntime\nexcept ImportError: raise SystemExit\n"
    snapshot = snapshot_of("", shared_venv("onnxruntime==1.17.3", "numpy>=2"), start)
    ((importing, text, fatal),) = errors(snapshot, "importing", "text", "fatal")
    assert (importing, fatal) == ("onnxruntime", False)
    assert "_ARRAY_API not found" in text or "compiled using NumPy 1.x" in text
    assert snapshot["python"] is not None


def test_an_import_that_later_succeeds_is_recovered_and_a_tool_is_named(snapshot_of):
    start = """import sys
sys.modules["numpy"] = None
try:
    try: raise KeyError("s3cret")
    except KeyError: import onnxruntime
except ImportError: del sys.modules["numpy"]
"""
    body = """
        session()
        for name in "onnxruntime.quantization", "onnxruntime.absent":
            try: __import__(name)
            except ImportError: pass
    """
    snapshot = snapshot_of(body, start=start)
    assert errors(snapshot, "importing", "recovered") == [
        ("onnxruntime", True),
        ("onnxruntime.quantization", False),
    ]
    assert len(snapshot["program"]["sessions"]) == 1


@pytest.mark.parametrize("mended", [False, True])
def test_a_model_that_was_refused_is_tried_unless_it_later_loads(snapshot_of, mended):
    snapshot = snapshot_of(
        f"""
        whole, MODEL = open(MODEL, "rb").read(), "cut.onnx"
        for data in [whole[:50], whole][: {1 + mended}]:
            with open(MODEL, "wb") as file:
                file.write(data)
            try: session()
            except Exception: pass
        """
    )
    assert errors(snapshot, "during", "session") == [("session", 0)]
    assert (snapshot["model"] is None) == mended


def test_a_copy_of_ort_inside_another_package_is_watched(snapshot_of, tmp_path):
    (original,) = shared_venv(CPU_WHEEL).glob("lib/*/site-packages/onnxruntime")
    copy = tmp_path / "app_vendor/onnxruntime"
    shutil.copytree(
        original / "capi", copy / "capi", ignore=shutil.ignore_patterns("*.pyc", "*.so*")
    )
    for library in original.glob("capi/*.so*"):
        (copy / "capi" / library.name).symlink_to(library)
    shutil.copy(original / "__init__.py", copy)
    for source in copy.rglob("*.py"):
        source.write_text(
            source.read_text().replace("from onnxruntime.", "from app_vendor.onnxruntime.")
        )
    start = "from app_vendor import onnxruntime\nonnxruntime.InferenceSession(b'bad')\n"
    assert errors(snapshot_of("", start=start), "during", "fatal") == [("session", True)]


@pytest.mark.parametrize(
    "body", [BAD_RUN, "MODEL = 'a'; session()", "import onnxruntime.quantization"]
)
def test_a_traceback_is_the_same_as_without_the_doctor(doctor, tmp_path, body):
    case = program(tmp_path, body, options=["--no-trials"])
    bare = subprocess.run(
        case.arguments[2:], env=case.environment(), capture_output=True, text=True
    )
    assert "Traceback" in bare.stderr and doctor(case).stderr.startswith(bare.stderr)
