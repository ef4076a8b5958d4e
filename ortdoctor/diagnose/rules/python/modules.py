"""Python's side of an import: NumPy, the interpreter's version, and other modules."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import ort_itself
from ortdoctor.diagnose.rules.common.installer import install_fix, replace_ort_fix
from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.rules.common.queries import cpu_works, ort_loaded, run_for, said, seen_if
from ortdoctor.diagnose.signatures.imports import NEEDS_NEWER_NUMPY, NEEDS_NUMPY_1, NO_NUMPY
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

NUMPY_MISMATCH = Code(
    "numpy-mismatch",
    Layer.PACKAGE,
    "ORT was built for another NumPy",
    """
    ORT's wheels before 1.19 are built for NumPy 1, and all but 1.18.1 fail to say so in their
    metadata. With NumPy 2, 1.17 and 1.18 raise a bare ImportError; 1.15 and 1.16 import, then
    crash on the first run.

    Move ORT to 1.19 or later, or hold NumPy below 2. A NumPy that is older than the one ORT was
    built with fails in a like way, or only prints an error at import, which is a warning.
    """,
)
MODULE_MISSING = Code(
    "module-missing",
    Layer.PACKAGE,
    "a Python module that ORT needs is not installed",
    """
    ORT cannot be imported or used without NumPy. Some wheels, such as onnxruntime-rocm, do not
    declare it, and an install with --no-deps leaves it out. Tools such as
    onnxruntime.quantization need onnx as well, which no wheel of ORT installs.
    """,
)
PYTHON_MISMATCH = Code(
    "python-mismatch",
    Layer.PACKAGE,
    "ORT was built for another version of Python",
    """
    ORT's compiled module works with one minor version of Python only. This happens when
    site-packages is copied between images, or reached through PYTHONPATH, or when the interpreter
    under an environment is upgraded. Python then says that there is no module named
    onnxruntime.capi.onnxruntime_pybind11_state, though the file is there.
    """,
)
PRELOAD_FAILS = Code(
    "preload-fails",
    Layer.PACKAGE,
    "what --preload names cannot be imported",
    """
    The module that was to be imported before ORT raised an error, so nothing was learnt of ORT.
    `--preload ort` calls `onnxruntime.preload_dlls()`, which exists from 1.21.
    """,
)


@rule()
def numpy_mismatch(snapshot: Snapshot) -> Iterator[Finding]:
    numpy = snapshot.python.package("numpy") if snapshot.python else None
    run = run_for(snapshot, None)
    if numpy is None or snapshot.runtime is None:
        return
    # A preloaded module that was built for a newer NumPy complains in the same words.
    gets_by = cpu_works(snapshot)
    if gets_by and (snapshot.request.preload or not said(run, NEEDS_NEWER_NUMPY.pattern)):
        return
    if run and run.raised and run.raised.type == "PreloadError":
        return
    package, version = snapshot.runtime.package or "onnxruntime", snapshot.ort_version
    too_old = releases.before(version, releases.FIRST_FOR_NUMPY_2)
    if said(run, NEEDS_NEWER_NUMPY.pattern):
        summary = f"{package} {version} was built for a newer NumPy than {numpy.version}"
        later = [f"numpy>{numpy.version}" + (",<2" if too_old else "")]
        fixes = [install_fix(snapshot, "upgrade NumPy", later, conda=later)]
    elif releases.release(numpy.version) >= (2,) and (too_old or said(run, NEEDS_NUMPY_1.pattern)):
        summary = (
            f"{package} {version} was built for NumPy 1, and NumPy {numpy.version} is installed"
        )
        newer = f"{package}>={releases.dotted(releases.FIRST_FOR_NUMPY_2)}"
        fixes = [install_fix(snapshot, "hold NumPy below 2", ["numpy<2"], conda=["numpy<2"])]
        if too_old:
            note = ", which needs a newer CUDA" if package == "onnxruntime-gpu" else ""
            fixes.append(install_fix(snapshot, f"upgrade ORT{note}", [newer], conda=[newer]))
    else:
        return
    signs = f"{NEEDS_NUMPY_1.pattern}|{NEEDS_NEWER_NUMPY.pattern}"
    yield NUMPY_MISMATCH.finding(
        summary,
        severity="warning" if gets_by else "error",
        confidence=seen_if(said(run, signs)),
        about=["numpy", package],
        evidence=[*quoted(run, signs), *how_it_ends(run)],
        fixes=fixes,
    )


@rule()
def module_missing(snapshot: Snapshot) -> Iterator[Finding]:
    python, run = snapshot.python, run_for(snapshot, None)
    if python is None or snapshot.runtime is None or python.package("numpy"):
        return
    sign = rf"{NO_NUMPY.pattern}|numpy\.\w+\.multiarray failed to import"
    if run and run.failed and said(run, sign):
        yield MODULE_MISSING.finding(
            "ORT needs NumPy, which is not installed",
            confidence="observed",
            about=["numpy"],
            evidence=quoted(run, sign),
            fixes=[install_fix(snapshot, "install it", [_numpy(snapshot)], conda=["numpy"])],
        )


@rule()
def python_mismatch(snapshot: Snapshot) -> Iterator[Finding]:
    python, runtime = snapshot.python, snapshot.runtime
    if python is None or runtime is None or ort_loaded(snapshot):
        return
    run = run_for(snapshot, None)
    tag = re.search(r"\.(?:cpython-|cp)3(\d+)", base_name(runtime.binary))
    told = re.search(r"module was compiled for Python 3\.(\d+)", run.said if run else "")
    built_for, running = tag or told, releases.release(python.version)[:2]
    if built_for and running and (3, int(built_for[1])) != running:
        package = runtime.package or "onnxruntime"
        yield PYTHON_MISMATCH.finding(
            f"this ORT was built for Python 3.{built_for[1]}, and this is Python {python.version}",
            confidence=seen_if(run),
            about=[runtime.binary, package],
            evidence=[f"its compiled module is {base_name(runtime.binary)}"],
            fixes=[replace_ort_fix(snapshot, "install it for this Python", package)],
        )


@rule()
def bytecode_of_another_python(snapshot: Snapshot) -> Iterator[Finding]:
    """Python compiles a stale cache afresh, so this error means that the sources are gone."""
    run = run_for(snapshot, None)
    stale = re.search(r"bad magic number in '(\w+)", run.said if run and run.failed else "")
    if stale and snapshot.python and stale[1] in ("onnxruntime", "numpy"):
        yield PYTHON_MISMATCH.finding(
            f"{stale[1]} has only bytecode, which is not for Python {snapshot.python.version}",
            confidence="observed",
            about=[stale[1]],
            evidence=quoted(run, "bad magic number"),
            fixes=[Fix("compile it with the Python that runs it, or keep its .py files")],
        )


@rule()
def preload_fails(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    if run and run.raised and run.raised.type == "PreloadError":
        too_old = "no attribute 'preload_dlls'" in run.raised.message
        remedy = "upgrade to ORT 1.21, the first with it" if too_old else "mend that import"
        yield PRELOAD_FAILS.finding(
            run.raised.message.splitlines()[0],
            confidence="observed",
            about=ort_itself(snapshot) if too_old else _preloaded(run.raised.message),
            fixes=[Fix(f"{remedy}, or check without --preload")],
        )


def _preloaded(message: str) -> list[str]:
    """The module as the user named it, since it may belong to no package at all."""
    return re.findall(r"^--preload (\S+):", message)


def _numpy(snapshot: Snapshot) -> str:
    return (
        "numpy<2" if releases.before(snapshot.ort_version, releases.FIRST_FOR_NUMPY_2) else "numpy"
    )
