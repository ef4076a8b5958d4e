"""Steps for PowerShell and for cmd, quoted so that a path from the target stays one word."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.rules.common.windows_paths import as_on_windows, in_active_environment
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step, StepKind

_BARE = re.compile(r"[\w.:\\/+-]+")
_UNQUOTABLE_IN_CMD = re.compile(r'["%!\r\n]')


def for_windows(snapshot: Snapshot, fix: Fix, steps: Sequence[Step]) -> Fix:
    """`steps` are the fix's, with packages turned into programs.

    There is no command if it would hold a path of the system that read the target.
    """
    summary = fix.summary
    local = _with_windows_paths(snapshot, steps)
    if local is None:
        local = _with_windows_paths(snapshot, steps, is_active=True)
        summary += ". Run this on Windows, with that environment active"
    if local is None:
        return fix
    simple = [part for step in local for part in _simplified(step)]
    first, *rest = map(_powershell, simple)
    powershell = "; ".join([first, *(f"if ($?) {{ {line} }}" for line in rest)])
    cmd = " && ".join(map(_cmd, simple)) if all(map(_is_safe_in_cmd, simple)) else None
    return replace(fix, summary=summary, command=powershell, cmd_command=cmd)


def _with_windows_paths(
    snapshot: Snapshot, steps: Sequence[Step], is_active: bool = False
) -> list[Step] | None:
    """`is_active` lets a program rely on the environment being active, in place of its path."""

    def converted(texts: Sequence[str]) -> list[str] | None:
        results = [as_on_windows(snapshot, text) for text in texts]
        return None if None in results else [text or "" for text in results]

    local = []
    for step in steps:
        words = in_active_environment(snapshot, step.words) if is_active else converted(step.words)
        paths = converted([*step.paths, step.destination or ""])
        if words is None or paths is None:
            return None
        *sources, destination = paths
        local.append(
            replace(step, words=tuple(words), paths=tuple(sources), destination=destination)
        )
    return local


def _simplified(step: Step) -> Iterator[Step]:
    """Neither shell sets a variable for one program, or takes several sources alike."""
    for entry in step.environment:
        name, _, value = entry.partition("=")
        yield Step("set", name, value)
    if step.kind in ("link", "copy", "move"):
        # Windows lets only an administrator make a symbolic link.
        kind: StepKind = "move" if step.kind == "move" else "copy"
        yield from (replace(step, kind=kind, paths=(path,)) for path in step.paths)
    else:
        yield step


def _powershell(step: Step) -> str:
    variable = f"$env:{step.variable}"
    if step.kind == "set":
        return f"{variable} = {_quoted(step.value or '')}"
    if step.kind == "unset":
        return f"{variable} = $null"
    if step.kind == "prepend":
        return f"{variable} = {_quoted(';'.join(step.paths) + ';')} + {variable}"
    if step.kind == "run":
        words = [word if _BARE.fullmatch(word) else _quoted(word) for word in step.words]
        return " ".join(words if words[0] == step.words[0] else ["&", *words])
    # PowerShell takes brackets in a plain path for a pattern, and then does nothing, silently.
    folder, _, name = step.paths[0].rpartition("\\")
    line = f"{step.kind} -LiteralPath {_quoted(step.paths[0])}"
    if "*" in name:
        line = f"dir -LiteralPath {_quoted(folder)} -Filter {_quoted(name)} | {step.kind}"
    return f"{line} -Destination {_quoted(step.destination or '')}"


def _quoted(text: str) -> str:
    # PowerShell takes the typographic single quotes for quotes too.
    return "'" + re.sub("['\u2018-\u201b]", lambda quote: quote[0] * 2, text) + "'"


def _cmd(step: Step) -> str:
    name = step.variable
    if step.kind in ("set", "unset"):
        return f'set "{name}={step.value or ""}"'
    if step.kind == "prepend":
        return f'set "{name}={";".join(step.paths)};%{name}%"'
    words = step.words or (step.kind, *step.paths, step.destination or "")
    return " ".join(word if _BARE.fullmatch(word) else f'"{word}"' for word in words)


def _is_safe_in_cmd(step: Step) -> bool:
    texts = (step.value or "", *step.paths, step.destination or "", *step.words)
    return not any(map(_UNQUOTABLE_IN_CMD.search, texts))
