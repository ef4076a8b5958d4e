"""Puts the watcher where the program's Pythons will find it, and reads what it noted."""

from __future__ import annotations

import ast
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ortdoctor.facts.snapshot.codec import decode, encode
from ortdoctor.facts.snapshot.program import (
    Binding,
    Uncaught,
    UseAfterFork,
    VersionLack,
    WatchedSession,
)
from ortdoctor.support.errors import InputError
from ortdoctor.system.children.sources import gather_sources

MOST_BYTES = 16 << 20
_PACKAGE = "_ortdoctor_watcher"
# Any Python may meet this, however old. Its last line runs the user's own sitecustomize; if there
# is none, site passes over the ImportError as it always does.
_SITECUSTOMIZE = f"""\
import os, sys
folder = os.path.dirname(__file__)
if sys.version_info >= (3, 8):
    from {_PACKAGE} import watch_hook
sys.path[:] = [entry for entry in sys.path if entry != folder]
if sys.version_info >= (3, 8):
    watch_hook.install()
ours = sys.modules.pop("sitecustomize")
import sitecustomize
"""


@dataclass
class PythonProcess:
    """A process that tried to import ORT."""

    executable: str
    found: bool
    added_folder: str | None  # where ORT was, if the interpreter would not look there by itself
    variables: dict[str, str]
    folder: str | None  # the working folder that it began in
    preload: list[str] = field(default_factory=list)


@dataclass
class Notes:
    watched: set[int] = field(default_factory=set)  # the processes in which the hook was set
    pythons: dict[int, PythonProcess] = field(default_factory=dict)
    sessions: dict[str, WatchedSession] = field(default_factory=dict)
    refused_custom_ops: dict[str, str] = field(default_factory=dict)
    uncaught: Uncaught | None = None
    version_lack: VersionLack | None = None
    problems: dict[str, None] = field(default_factory=dict)


@contextmanager
def watcher_folder() -> Iterator[Path | None]:
    """None where no temporary folder can be written to."""
    try:
        holder = tempfile.TemporaryDirectory(prefix="ortdoctor-", ignore_cleanup_errors=True)
    except OSError:
        yield None
        return
    with holder as name:
        folder = Path(name).absolute()
        yield folder if _fill(folder) else None


def _fill(folder: Path) -> bool:
    try:
        (folder / _PACKAGE).mkdir()
        for module, source in {"__init__": "", **gather_sources(["watch_hook"], {})}.items():
            (folder / _PACKAGE / f"{module}.py").write_text(source, encoding="utf-8")
        (folder / "notes").touch()
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE, encoding="utf-8")
    except OSError:
        return False
    return True


def with_watcher(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    if folder is None:
        return dict(environment)
    entries = filter(None, (str(folder), environment.get("PYTHONPATH")))
    return {**environment, "PYTHONPATH": os.pathsep.join(entries)}


def without_watcher(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    path = os.pathsep.join(entry for entry in entries if entry != str(folder))
    rest = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
    return {**rest, "PYTHONPATH": path} if path else rest


def read_notes(folder: Path | None) -> Notes:
    notes = Notes()
    if folder is None:
        notes.problems["no temporary folder can be written to"] = None
        return notes
    try:
        with (folder / "notes").open("rb") as file:
            data = file.read(MOST_BYTES)
    except OSError:
        data = b""
        notes.problems["the program removed the watcher's temporary folder"] = None
    for line in data.decode("ascii", "replace").splitlines():
        # A process can be killed in the middle of a line.
        with suppress(InputError, LookupError, SyntaxError, TypeError, ValueError):
            _apply(notes, ast.literal_eval(line))
    return notes


def _apply(notes: Notes, note: dict[str, Any]) -> None:
    event, pid = note.pop("event"), note.pop("pid")
    notes.watched.add(pid)
    if event == "incomplete":
        notes.problems[note["why"]] = None
    elif event == "import":
        notes.pythons[pid] = PythonProcess(**note)
    elif event == "custom-ops":
        notes.refused_custom_ops[note["path"]] = note["error"]
    elif event == "uncaught":
        notes.uncaught = decode(Uncaught, note)
    elif event == "lacks-version":
        notes.version_lack = decode(VersionLack, note)
    elif event == "setup":
        # A forked child did not import ORT itself.
        python = notes.pythons.get(pid) or list(notes.pythons.values())[-1]
        python.variables.update(note["variables"])
        python.preload += (module for module in note["preload"] if module not in python.preload)
    elif event == "session":
        key, asked = note.pop("session"), note.pop("asked")
        options = {name: given for name, given in asked.items() if given}
        fields = {**note, "pid": pid, "asked": list(asked), "provider_options": options}
        notes.sessions[key] = decode(WatchedSession, fields)
    elif event != "python":
        key = note.pop("session")
        notes.sessions[key] = _updated(notes.sessions[key], event, pid, note)


def _updated(session: WatchedSession, event: str, pid: int, note: dict[str, Any]) -> WatchedSession:
    if event == "binding":
        return replace(session, bindings=(*session.bindings, decode(Binding, note)))
    if event == "after-fork":
        use = decode(UseAfterFork, {**note, "pid": pid})
        others = (u for u in session.after_fork if (u.pid, u.action) != (pid, use.action))
        return replace(session, after_fork=(*others, use))
    return decode(WatchedSession, {**encode(session), **note})
