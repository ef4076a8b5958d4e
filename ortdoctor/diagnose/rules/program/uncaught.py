"""The error that ended the program, where ORT raised it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.model.file import MODEL_UNREADABLE
from ortdoctor.diagnose.rules.python.modules import MODULE_MISSING
from ortdoctor.diagnose.rules.symptoms.unexplained import (
    NO_MEMORY,
    OUT_OF_MEMORY,
    UNEXPLAINED_ERROR,
)
from ortdoctor.facts.quotes import without_log_prefix
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.program import Uncaught
from ortdoctor.facts.snapshot.root import Snapshot

DEPENDENCY_MISMATCH = Code(
    "dependency-mismatch",
    Layer.PACKAGE,
    "one of ORT's tools does not fit the installed onnx or protobuf",
    """
    Inference needs only NumPy. onnxruntime.quantization, onnxruntime.transformers and
    onnxruntime.tools also import onnx, and ORT's metadata does not say which release. With one from
    another time, the import fails on a name such as TensorProto.FLOAT8E4M3FN or onnx.mapping. An
    onnx before 1.13 fails in turn with protobuf 4 or later.

    `check` imports none of these tools. `ortdoctor run` sees your program do so.
    """,
)
INPUT_MISMATCH = Code(
    "input-mismatch",
    Layer.MODEL,
    "the program's inputs are not those that the model declares",
    """
    ORT converts nothing. Each input needs the name, element type, rank and fixed sizes that
    `session.get_inputs()` gives. NumPy makes float64 unless told otherwise, and before NumPy 2 its
    integers are 32 bits wide on Windows. Nothing is wrong with the install.
    """,
)

BAD_INPUT = (
    r"Unexpected input data type|Invalid rank for input|Got invalid dimensions for input"
    r"|Invalid (?:Feed )?Input Name|Invalid input name|are missing from input feed"
    r"|Model requires \d+ inputs|Missing Input:"
)
NO_MODEL_FILE = r"NO_SUCHFILE : Load model"
_OLD_ONNX = (
    r"'(TensorProto|AttributeProto)' has no attribute|AttributeError: (B?FLOAT|U?INT)\d\w*$"
    r"|No module named 'onnx\.(reference|inliner)"
)
_OTHER_ONNX = r"module 'onnx(\.[\w.]+)?' has no attribute|cannot import name '\w+' from 'onnx['.]"
OLD_GENERATED_CODE = r"Descriptors cannot (?:not )?be created directly"
# By the name of the module. Only these are offered, since a guessed name may be anyone's package.
_PACKAGES = {"google": "protobuf", **{x: x for x in ("onnx", "sympy", "packaging", "ml_dtypes")}}


def _ending(snapshot: Snapshot) -> Uncaught | None:
    """A worker may die of an error while the program as a whole does its job."""
    program = snapshot.program
    return program.uncaught if program and program.exit_code else None


def _said(error: Uncaught) -> list[str]:
    return [f"it said: {without_log_prefix(' '.join(error.text.split()))[:400]}"]


@rule()
def tool_fails_to_import(snapshot: Snapshot) -> Iterator[Finding]:
    error = _ending(snapshot)
    if error is None or error.importing is None:
        return
    onnx = snapshot.python.package("onnx") if snapshot.python else None
    absent = re.search(r"^ModuleNotFoundError: No module named '(\w+)'", error.text)
    code, tool = DEPENDENCY_MISMATCH, f"{error.importing} of ORT {snapshot.ort_version}"
    if absent:
        code, summary = MODULE_MISSING, f"{tool} needs {absent[1]}, which is not installed"
        known = [_PACKAGES[absent[1]]] if absent[1] in _PACKAGES else []
        fix = install_fix(snapshot, "install it", known) if known else Fix("install it")
    elif onnx and re.search(_OLD_ONNX, error.text):
        summary = f"{tool} needs a newer onnx than {onnx.version}"
        fix = Fix("upgrade onnx, to a release from about the time of this ORT")
    elif onnx and re.search(_OTHER_ONNX, error.text):
        summary = f"{tool} uses a name that onnx {onnx.version} does not have"
        fix = Fix("upgrade whichever of onnx and ORT is the older")
    elif re.search(OLD_GENERATED_CODE, error.text):
        summary = f"{tool} imports code that was generated for an older protobuf"
        fix = Fix("upgrade onnx, or hold protobuf at 3.20")
    else:
        return
    yield code.finding(
        summary, confidence="observed", evidence=_said(error), fixes=[fix], subject="program"
    )


@rule(last_resort=True)
def ort_raises(snapshot: Snapshot) -> Iterator[Finding]:
    error = _ending(snapshot)
    if error is None:
        return
    code, summary, fixes = UNEXPLAINED_ERROR, "the program ends on an error from ORT", []
    if re.search(BAD_INPUT, error.text):
        code, summary = INPUT_MISMATCH, "ORT refuses the inputs that the program gives its model"
        fixes = [Fix("match each input's name, type and shape to session.get_inputs()")]
    elif re.search(NO_MODEL_FILE, error.text):
        code, summary = MODEL_UNREADABLE, "the program opens a model that is not there"
        fixes = [Fix("check that path; a relative one starts at the working folder")]
    elif re.search(NO_MEMORY, error.text):
        code, summary = OUT_OF_MEMORY, "memory runs out while the program uses ORT"
        fixes = [Fix("use smaller inputs or fewer sessions at a time, or free or add memory")]
    else:
        summary += ", and no rule knows why"
    yield code.finding(
        summary, confidence="observed", evidence=_said(error), fixes=fixes, subject="program"
    )
