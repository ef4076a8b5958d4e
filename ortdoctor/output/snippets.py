"""What a fix gives the reader to paste, with one block for each language."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.diagnose.spelling import spelt
from ortdoctor.diagnose.spelling.installers import as_programs
from ortdoctor.diagnose.spelling.posix import posix_lines
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step

_WHY_INSTALL_FIRST = "it installs first, so that nothing is removed if the download fails:"


class Snippet(NamedTuple):
    language: str  # as Markdown names it
    lines: Sequence[str]
    label: str = ""  # a line that introduces it


def snippets(snapshot: Snapshot, fix: Fix) -> list[Snippet]:
    code = (fix.code or "").splitlines()
    if code and code[0].startswith(("RUN ", "ENV ")):
        return [Snippet("dockerfile", code, "in the Dockerfile:")]  # the line holds the command
    found = _commands(snapshot, fix)
    if any(line.startswith("[tool.") for line in code):
        found.append(Snippet("toml", code, "and in the project:" if found else ""))
    elif code:
        found.append(Snippet("text", code, "and in your own code:" if found else ""))
    return found


def _commands(snapshot: Snapshot, fix: Fix) -> list[Snippet]:
    if not fix.command:
        return []
    lines = [fix.command]
    # A later round of `ortdoctor fix` spells its steps for an environment that has changed since.
    if fix.steps and spelt(snapshot, fix).command == fix.command:
        steps = [_from_here(snapshot, step) for step in as_programs(snapshot, fix.steps)]
        if snapshot.target.platform.system == "windows":
            fix = spelt(snapshot, replace(fix, steps=tuple(steps)))
            lines = [fix.command or ""]
        else:
            lines = posix_lines(steps)
    if fix.cmd_command and fix.cmd_command != fix.command:
        return [
            Snippet("powershell", lines, "in PowerShell:"),
            Snippet("bat", [fix.cmd_command], "or in cmd:"),
        ]
    kinds = {step.kind for step in fix.steps}
    is_swap = {"install", "uninstall"} <= kinds and " uninstall " in " ".join(lines)
    return [Snippet("sh", lines, _WHY_INSTALL_FIRST if is_swap else "")]


def _from_here(snapshot: Snapshot, step: Step) -> Step:
    """With the paths that a program is given made relative to the reader's working folder."""
    target = snapshot.target
    # The working folder of an image or of another process is not the reader's.
    if target.root or snapshot.image or snapshot.program or not target.working_folder:
        return step
    here = target.working_folder.rstrip("/\\")
    words = []
    for word in step.words:
        if here and word.startswith((here + "/", here + "\\")):
            rest = word[len(here) + 1 :]
            # Without its "./", a bare name could be taken for an option, or looked up on PATH.
            is_plain_path = rest.startswith(".") or (rest[:1].isalnum() and word[len(here)] in rest)
            word = rest if is_plain_path else "." + word[len(here) :]
        words.append(word)
    return replace(step, words=tuple(words))
