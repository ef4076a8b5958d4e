"""A file of the user's answers an import that was meant for the standard library."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import run_for, said
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

MODULE_SHADOWED = Code(
    "module-shadowed",
    Layer.PACKAGE,
    "a file of yours hides a module of the standard library",
    """
    The script's own folder and PYTHONPATH come before the standard library. A platform.py,
    random.py or token.py there is what NumPy and ORT get when they import that module, and they
    then fail in words that seldom name the file.

    ortdoctor takes the working folder for the script's folder. Its probes load a few modules, such
    as typing, before they look there. A file that hides one of those cannot be seen to fail, and
    is a warning.
    """,
)

# NumPy cannot be imported without these, and a probe already has them.
PROBE_HAS = (
    "__future__", "collections", "contextlib", "copyreg", "enum", "functools", "keyword",
    "operator", "re", "reprlib", "struct", "types", "typing", "warnings",
)  # fmt: skip


@rule(last_resort=True, supersedes=("numpy-broken", "preload-fails"))
def import_meets_the_users_module(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    hiding = snapshot.python.hiding if snapshot.python else ()
    if run is None or not run.failed or run.stage != "import":
        return
    for folder in dict.fromkeys(map(folder_of, hiding)):
        paths = [path for path in hiding if folder_of(path) == folder]
        named = [p for p in paths if said(run, f"{re.escape(p)}|module '{_module(p)}'")]
        away = _off_the_path(snapshot, folder)
        trial = snapshot.trial_of(snapshot.required[0], away.change) if away.change else None
        still_fails = trial and trial.run and trial.run.failed and trial.run.stage == "import"
        if named or (snapshot.request.trials and not still_fails):
            shown = [shortened(snapshot, path) for path in named or paths]
            yield MODULE_SHADOWED.finding(
                f"ORT cannot be imported while {_hides(shown)}",
                confidence="observed" if named else "suspected",
                about=[*(named or paths), *_variable_with(snapshot, folder)],
                evidence=quoted(run, "Error: ."),
                fixes=[Fix(f"rename {listed(shown, most=3)}"), away],
            )
            return


@rule()
def hidden_from_the_probe(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    hiding = snapshot.python.hiding if snapshot.python else ()
    needed = [path for path in hiding if _module(path) in PROBE_HAS]
    shown = [shortened(snapshot, path) for path in needed]
    # A program that was run has shown by itself whether its imports work.
    if shown and snapshot.runtime and not (snapshot.program or (run and run.stage == "import")):
        yield MODULE_SHADOWED.finding(
            f"{_hides(shown)}, which NumPy needs",
            confidence="suspected",
            about=needed,
            severity="warning",
            evidence=["a script that starts from this folder meets it, and a probe does not"],
            fixes=[Fix(f"rename {listed(shown, most=3)}")],
        )


def _off_the_path(snapshot: Snapshot, folder: str) -> Fix:
    leave = Change(skip_working_folder=True)
    drop = drop_entry_fix(snapshot, "PYTHONPATH", folder)
    if drop is None or drop.change is None:
        return Fix("start Python in another folder", change=leave)
    if folder != snapshot.target.working_folder:
        return drop
    return Fix(f"{drop.summary}, and start Python elsewhere", change=drop.change.then(leave))


def _variable_with(snapshot: Snapshot, folder: str) -> list[str]:
    return ["PYTHONPATH"] if drop_entry_fix(snapshot, "PYTHONPATH", folder) else []


def _module(path: str) -> str:
    return base_name(path).removesuffix(".py")


def _hides(paths: list[str]) -> str:
    verb = "hides" if len(paths) == 1 else "hide"
    modules = listed(map(_module, paths), most=3)
    return f"{listed(paths, most=3)} {verb} the standard library's {modules}"
