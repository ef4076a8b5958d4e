"""One program makes each mistake in turn, so that they all cost one run."""

import pytest

from fixtures.recipes.programs import program
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

MISTAKES = {
    "Session(open(MODEL, 'rb'))": "path_or_bytes must be a path or bytes",
    "Session(MODEL, CUDA)": "sess_options must be a SessionOptions",
    "Session(MODEL, session_options=saving('o.onnx'))": "ignores the keyword session_options=",
    "Session(MODEL, providers=[['CPUExecutionProvider', {'key': 'private'}]])": "refuses the form",
    "session().run('y', {'x': X})": "output_names must be a list",
    "session().run(['logits'], {'x': X})": "no output named 'logits'; it has 'y'",
    "session().run(None, X)": "input_feed must be a dict",
    "session().run(None, {'x': object()})": "x has the type object, and must be a NumPy array",
    "session().run(None, {'x': X.astype('>f4')})": "has the other byte order",
    "Session(b'')": "an empty path, or no bytes",
    "Session(os.getcwd())": "opens a folder as its model",
    "Session('dead.onnx')": "opens a link whose target is gone",
    "Session('beside.onnx')": "opens a model that is not there",
    "Session(MODEL, saving('absent/o.onnx'))": "its folder does not exist",
}
BODY = """
import pickle
Session = onnxruntime.InferenceSession
def saving(path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = path
    return options
for mistake in {!r}:
    try:
        eval(mistake)
    except Exception:
        pass
pickle.dumps(session())
"""


def test_each_mistake_is_named(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "beside.onnx").touch()
    (tmp_path / "dead.onnx").symlink_to("gone")
    case = program(tmp_path / "src", BODY.format(list(MISTAKES)), cwd=tmp_path)
    outcome = diagnose_case(case, folder=tmp_path)
    saved, findings = outcome.stdout, outcome.findings
    summaries = "\n".join(each["summary"] for each in findings)
    for words in (*MISTAKES.values(), "cannot be pickled"):
        assert words in summaries, str(outcome)
    assert "no rule knows" not in summaries
    assert f"which is {tmp_path}/src/beside.onnx" in saved
    assert "'private'" not in saved
    assert "the watcher failed" not in saved


def test_a_module_beside_the_script_is_not_blamed_on_pythonpath(tmp_path):
    (tmp_path / "onnxruntime.py").touch()
    (tmp_path / "elsewhere").mkdir()
    outcome = diagnose_case(program(tmp_path, ""), folder=tmp_path / "elsewhere")
    assert "PYTHONPATH" not in str(outcome.finding("package-shadowed"))


@pytest.mark.parametrize(
    ("body", "summary"),
    [
        ("onnxruntime.SessionOptions().intra_op_num_threads = '4'", "SessionOptions a value"),
        ("from onnxruntime import Later", "1.32.0 has no Later"),
        ("onnxruntime.quantization", "has not imported it"),
        ("from onnxruntime.datasets import *; get_example(old=1)", "get_example() takes no old="),
        ("def get_example(): pass\nget_example(old=1)", None),
        ("os.mkdir('onnx'); import onnxruntime.quantization", "needs onnx, which is not installed"),
        ("open('onnx.py', 'w'); import onnxruntime.quantization", "in place of the package"),
    ],
)
def test_a_mistake_that_ends_the_program(body, summary, tmp_path):
    findings = diagnose_case(program(tmp_path, body), folder=tmp_path).findings
    assert [summary in each["summary"] for each in findings] == ([True] if summary else [])


def test_a_keyword_of_another_librarys_function_is_not_orts(tmp_path):
    """ORT's tools call onnx and torch, whose releases differ in their keywords too."""
    tool = "compile('export(old=1)', onnxruntime.__path__[0] + '/tools/convert.py', 'exec')"
    body = f"def export(): pass\neval({tool}.replace(co_name='convert'))"
    outcome = diagnose_case(program(tmp_path, body), folder=tmp_path)
    assert "name-not-in-release" not in outcome.codes


def test_provider_options_is_a_keyword_that_ort_knows(tmp_path):
    body = "onnxruntime.InferenceSession(MODEL, provider_options={'CPUExecutionProvider': {}})"
    outcome = diagnose_case(program(tmp_path, body), folder=tmp_path)
    assert "ignores the keyword" not in outcome.stdout
