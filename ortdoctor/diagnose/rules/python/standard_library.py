"""A file of the user's answers an import that was meant for the standard library."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.path_lists import entries_for
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import run_for, said
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

MODULE_SHADOWED = Code(
    "module-shadowed",
    Layer.PACKAGE,
    "a file of yours hides a module that ORT needs",
    """
    The script's own folder and PYTHONPATH come before the standard library. A platform.py,
    random.py or token.py there is what NumPy and ORT get when they import that module, and they
    then fail in words that seldom name the file.

    ortdoctor takes the working folder for the script's folder.
    """,
)

# NumPy cannot be imported without these.
NUMPY_NEEDS = (
    "__future__", "collections", "contextlib", "copyreg", "enum", "functools", "keyword",
    "operator", "re", "reprlib", "struct", "types", "typing", "warnings",
)  # fmt: skip


@rule(last_resort=True, supersedes=("numpy-broken", "preload-fails"))
def import_meets_the_users_module(snapshot: Snapshot) -> Iterator[Finding]:
    """Where no trial has shown it, the error itself may name the file."""
    run = run_for(snapshot, None)
    if snapshot.python is None or run is None or not run.failed or run.stage != "import":
        return
    for path in snapshot.python.hiding:
        in_traceback = run.raised is not None and path in run.raised.files
        if in_traceback or said(run, f"{re.escape(path)}|module '{_module(path)}'"):
            shown = shortened(snapshot, path)
            is_listed = entries_for(snapshot, "PYTHONPATH", folder_of(path))
            yield MODULE_SHADOWED.finding(
                f"ORT cannot be imported while {_hides([shown])}",
                confidence="observed",
                about=[path, "PYTHONPATH" if is_listed else None],
                evidence=quoted(run, "Error: ."),
                fixes=[Fix(f"rename {shown}")],
            )
            return


@rule()
def hides_what_numpy_needs(snapshot: Snapshot) -> Iterator[Finding]:
    """For a static check, in which no import is seen to fail."""
    if not (snapshot.python and snapshot.runtime) or snapshot.runs or snapshot.program:
        return
    needed = [path for path in snapshot.python.hiding if _module(path) in NUMPY_NEEDS]
    shown = [shortened(snapshot, path) for path in needed]
    if shown:
        yield MODULE_SHADOWED.finding(
            f"{_hides(shown)}, which NumPy needs",
            confidence="suspected",
            about=needed,
            severity="warning",
            fixes=[Fix(f"rename {listed(shown, most=3)}")],
        )


def _module(path: str) -> str:
    return base_name(path).removesuffix(".py")


def _hides(paths: list[str]) -> str:
    verb = "hides" if len(paths) == 1 else "hide"
    modules = listed(map(_module, paths), most=3)
    return f"{listed(paths, most=3)} {verb} the standard library's {modules}"
