"""Fixes that change variables or files, or run a program. `diagnose.spelling` words them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ortdoctor.diagnose.rules.common.path_lists import entries_for, entries_of
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.facts.steps import Step


def command_fix(snapshot: Snapshot, summary: str, *commands: Sequence[str]) -> Fix:
    """For what no other kind of step says. Each command is a list of words."""
    return Fix(summary, steps=tuple(Step("run", words=tuple(words)) for words in commands))


def variable_fix(snapshot: Snapshot, summary: str, name: str, value: str | None) -> Fix:
    """Sets a variable, or with None unsets it. It can be tried."""
    step = Step("unset" if value is None else "set", name, value)
    return Fix(summary, change=Change(environment={name: value}), steps=(step,))


def library_path_fix(snapshot: Snapshot, folders: Sequence[str], summary: str = "") -> Fix:
    """Puts folders first where this system looks for libraries. It can be tried."""
    name, _ = library_path_variable(snapshot.target.platform.system)
    summary = summary or f"put {'that folder' if len(folders) == 1 else 'those folders'} on {name}"
    step = Step("prepend", name, paths=tuple(folders))
    return Fix(summary, change=Change(library_folders=step.paths), steps=(step,))


def drop_entry_fix(snapshot: Snapshot, name: str, entry: str) -> Fix | None:
    """Takes one folder or file out of a list such as LD_LIBRARY_PATH; None if it is not there."""
    dropped = entries_for(snapshot, name, entry)
    if not dropped:
        return None
    if name == "PYTHONPATH" and snapshot.program and entry in snapshot.program.added_folders:
        return None  # Only the probes have it there.
    kept = [each for each in entries_of(snapshot, name) if each not in dropped]
    summary = f"take {dropped[0]} off {name}"
    if not dropped[0]:
        summary = f"take the empty entry, which stands for the working folder, off {name}"
    _, separator = library_path_variable(snapshot.target.platform.system)
    return variable_fix(snapshot, summary, name, separator.join(kept) or None)


def file_fix(
    snapshot: Snapshot, summary: str, verb: Literal["copy", "move"], source: str, destination: str
) -> Fix:
    """The source's name may hold a `*`."""
    return Fix(summary, steps=(Step(verb, paths=(source,), destination=destination),))


def relink_fix(snapshot: Snapshot, folders: Sequence[str]) -> Fix:
    """Points each soname in these folders at the newest file that has it."""
    command = ["/sbin/ldconfig", "-n", *dict.fromkeys(folders)]
    return command_fix(snapshot, "make the links again", command)


def link_step(sources: Sequence[str], destination: str) -> Step:
    """Symbolic links. `destination` is the link, or the folder that gets them."""
    return Step("link", paths=tuple(sources), destination=destination)
