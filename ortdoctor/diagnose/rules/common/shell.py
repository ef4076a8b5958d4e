"""Fixes that are shell commands, quoted so that a path from the target stays one word."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.diagnose.rules.common.path_lists import entries_for, entries_of
from ortdoctor.diagnose.rules.common.windows_paths import as_on_windows, in_active_environment
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable

_BARE_ON_WINDOWS = re.compile(r"[\w.:\\/+-]+")


def command_fix(snapshot: Snapshot, summary: str, *commands: Sequence[str]) -> Fix:
    """Each command is a list of words; a later one runs only if the earlier ones succeeded."""
    if not _on_windows(snapshot):
        return Fix(summary, " && ".join(map(shlex.join, commands)))
    if all(as_on_windows(snapshot, word) is not None for each in commands for word in each):
        spelt = [[as_on_windows(snapshot, word) or "" for word in each] for each in commands]
    else:
        spelt = [in_active_environment(snapshot, each) or [] for each in commands]
        if not all(spelt):
            return Fix(summary)
        summary += ". Run this on Windows, with that environment active"
    lines = [_powershell_line(command) for command in spelt]
    powershell = "; ".join([lines[0], *(f"if ($?) {{ {line} }}" for line in lines[1:])])
    cmd = " && ".join(" ".join(map(_cmd_word, command)) for command in spelt)
    return Fix(summary, powershell, cmd_command=_if_safe_in_cmd(cmd, *spelt))


def variable_fix(snapshot: Snapshot, summary: str, name: str, value: str | None) -> Fix:
    """Sets a variable, or with None unsets it. It can be tried."""
    change = Change(environment={name: value})
    if not _on_windows(snapshot):
        command = f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        return Fix(summary, command, change=change)
    powershell = f"$env:{name} = {'$null' if value is None else _powershell_text(value)}"
    cmd = _if_safe_in_cmd(f'set "{name}={value or ""}"', [value or ""])
    return Fix(summary, powershell, cmd_command=cmd, change=change)


def library_path_fix(snapshot: Snapshot, folders: Sequence[str], summary: str = "") -> Fix:
    """Puts folders first where this system looks for libraries. It can be tried."""
    name, separator = library_path_variable(snapshot.target.platform.system)
    summary = summary or f"put {'that folder' if len(folders) == 1 else 'those folders'} on {name}"
    joined, change = separator.join(folders), Change(library_folders=tuple(folders))
    if not _on_windows(snapshot):
        # An empty entry would put the working folder on the path.
        return Fix(
            summary, f'export {name}={shlex.quote(joined)}"${{{name}:+:${name}}}"', change=change
        )
    spelt = [as_on_windows(snapshot, folder) or "" for folder in folders]
    if not all(spelt):
        return Fix(summary, change=change)
    joined = separator.join(spelt)
    powershell = f"$env:{name} = {_powershell_text(joined + separator)} + $env:{name}"
    cmd = _if_safe_in_cmd(f'set "{name}={joined}{separator}%{name}%"', folders)
    return Fix(summary, powershell, cmd_command=cmd, change=change)


def drop_entry_fix(snapshot: Snapshot, name: str, entry: str) -> Fix | None:
    """Takes one folder or file out of a list such as LD_LIBRARY_PATH; None if it is not there."""
    dropped = entries_for(snapshot, name, entry)
    if not dropped:
        return None
    kept = [each for each in entries_of(snapshot, name) if each not in dropped]
    summary = f"take {dropped[0]} off {name}"
    if not dropped[0]:
        summary = f"take the empty entry, which stands for the working folder, off {name}"
    separator = ";" if _on_windows(snapshot) else ":"
    return variable_fix(snapshot, summary, name, separator.join(kept) or None)


def file_fix(snapshot: Snapshot, summary: str, verb: str, source: str, destination: str) -> Fix:
    """On Windows. `verb` is copy or move, and the source's name may hold a `*`."""
    fix = command_fix(snapshot, summary, [verb, source, destination])
    origin, target = as_on_windows(snapshot, source), as_on_windows(snapshot, destination)
    if origin is None or target is None:
        return Fix(summary)
    # PowerShell takes brackets in a plain path for a pattern, and then does nothing, silently.
    folder, _, name = origin.rpartition("\\")
    line = f"{verb} -LiteralPath {_powershell_text(origin)}"
    if "*" in name:
        line = f"dir -LiteralPath {_powershell_text(folder)} -Filter {_powershell_text(name)}"
        line += f" | {verb}"
    return replace(fix, command=f"{line} -Destination {_powershell_text(target)}")


def _on_windows(snapshot: Snapshot) -> bool:
    return snapshot.target.platform.system == "windows"


def _powershell_text(text: str) -> str:
    # PowerShell takes the typographic single quotes for quotes too.
    return "'" + re.sub("['\u2018-\u201b]", lambda quote: quote[0] * 2, text) + "'"


def _powershell_line(command: Sequence[str]) -> str:
    words = [w if _BARE_ON_WINDOWS.fullmatch(w) else _powershell_text(w) for w in command]
    return " ".join(words if words[0] == command[0] else ["&", *words])


def _cmd_word(word: str) -> str:
    return word if _BARE_ON_WINDOWS.fullmatch(word) else f'"{word}"'


def _if_safe_in_cmd(line: str, *texts: Sequence[str]) -> str | None:
    """cmd has no quoting that holds for these characters, so no line is offered with them."""
    unsafe = any(re.search(r'["%!\r\n]', text) for group in texts for text in group)
    return None if unsafe else line
