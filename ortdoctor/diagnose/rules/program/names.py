"""A name that the program, or one of ORT's tools, does not find where it expects it."""

from __future__ import annotations

import re

from ortdoctor.diagnose.rules.base import Code, Layer
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import cpu_works
from ortdoctor.diagnose.rules.python.modules import MODULE_MISSING
from ortdoctor.diagnose.rules.python.standard_library import MODULE_SHADOWED
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.program import ProgramError
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

NAME_NOT_IN_RELEASE = Code(
    "name-not-in-release",
    Layer.PACKAGE,
    "the program uses a name that this release of ORT does not have",
    """
    ORT works, but has no such class, function or keyword. Unless the name is misspelt, the code was
    written for another release: a later one added the name, or an earlier one still had it.

    `import onnxruntime` does not import the tools, such as `onnxruntime.quantization`.
    """,
)

_TOOLS = ("quantization", "transformers", "tools", "datasets", "backend")
_NOT_IN_MODULE = re.compile(r"^ImportError: cannot import name '\w+' from '(\w+)' \((.+)\)$")
_NOT_IN_ORT = re.compile(
    r"^AttributeError: module 'onnxruntime[\w.]*' has no attribute '(\w+)'"
    r"|^ImportError: cannot import name '(\w+)' from 'onnxruntime[.']"
)
_NO_KEYWORD = re.compile(r"^TypeError: ([\w.]+\(\)) got an unexpected keyword argument '(\w+)'")


def namesake_imported(snapshot: Snapshot, error: ProgramError) -> Finding | None:
    """One of ORT's tools gets a file or a folder of the user's, in place of a package."""
    match = _NOT_IN_MODULE.search(error.text)
    if not match or snapshot.python is None or error.importing in (None, "onnxruntime"):
        return None
    name, origin = match.groups()
    is_installed = any(each.name == name for each in snapshot.python.installed or ())
    if name == "onnx" and origin == "unknown location" and not is_installed:
        return MODULE_MISSING.finding(
            f"{error.importing} needs onnx, which is not installed; a plain folder has that name",
            confidence="observed",
            about=[name],
            fixes=[install_fix(snapshot, "install it", [name])],
        )
    if name == "onnx" and base_name(origin) == "onnx.py":
        return MODULE_SHADOWED.finding(
            f"`import onnx` finds {shortened(snapshot, origin)}, in place of the package",
            confidence="observed",
            about=[origin],
            fixes=[Fix("rename that file")],
        )
    return None


def name_not_in_release(snapshot: Snapshot, error: ProgramError) -> Finding | None:
    from ortdoctor.diagnose.signatures.reading import symptoms_of

    name = _NOT_IN_ORT.search(error.text)
    keyword = _NO_KEYWORD.search(error.text) if error.refuses_keyword else None
    ort = snapshot.python.ort if snapshot.python else None
    is_whole = cpu_works(snapshot) and ort and len(ort) == 1 and not ort[0].faults
    # A signature may know which release has that name.
    if not (name or keyword) or not is_whole or symptoms_of(error.text):
        return None
    culprit = (name[1] or name[2]) if name else keyword[2] if keyword else ""
    summary = f"ORT {snapshot.ort_version} has no {culprit}, which the program uses"
    fix = Fix("install the release that the code was written for, or adapt the code to this one")
    if keyword:
        summary = f"in ORT {snapshot.ort_version}, {keyword[1]} takes no {culprit}="
    elif culprit in _TOOLS:
        summary = f"the program uses onnxruntime.{culprit}, and has not imported it"
        fix = Fix("import it by its whole name", code=f"import onnxruntime.{culprit}")
    return NAME_NOT_IN_RELEASE.finding(summary, confidence="observed", about=[culprit], fixes=[fix])
