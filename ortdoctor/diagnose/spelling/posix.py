"""Steps for a POSIX shell, quoted so that a path from the target stays one word."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from ortdoctor.facts.steps import Step

_REDACTED = re.compile(
    r"((?<![^:=])/(?:(?:home|Users)/redacted-user|redacted-home)|redacted-user)(?![\w-])"
)


def posix_line(steps: Sequence[Step]) -> str:
    """Package steps must have been turned into programs."""
    return " && ".join(map(_command, steps))


def posix_lines(steps: Sequence[Step]) -> list[str]:
    """The same for a person to read: a line for each step, and no long folder written twice."""
    blocks = [_loop(step) or [_command(step)] for step in steps]
    for block in blocks[:-1]:
        block[-1] += " &&"
    return [line for block in blocks for line in block]


def _loop(step: Step) -> list[str]:
    """For folders that differ in one name only, as those of NVIDIA's wheels do."""
    if step.kind != "prepend" or len(step.paths) < 2:
        return []
    split = [path.rsplit("/", 2) for path in step.paths]
    if any(len(parts) < 3 or parts[::2] != split[0][::2] for parts in split):
        return []
    parent, _, leaf = split[0]
    folder = f'{_quote(parent + "/")}"$name"{_quote("/" + leaf)}'
    names = [parts[1] for parts in reversed(split)]  # each goes in front of the one before
    return [f"for name in {_join(names)}; do", f"  {_prepending(step, folder)}", "done"]


def _prepending(step: Step, quoted_folders: str) -> str:
    """An empty entry would put the working folder on the path."""
    name = step.variable
    return f'export {name}={quoted_folders}"${{{name}:+:${name}}}"'


def _command(step: Step) -> str:
    name, destination = step.variable, step.destination or ""
    if step.kind == "set":
        return f"export {name}={_quote(step.value or '')}"
    if step.kind == "unset":
        return f"unset {name}"
    if step.kind == "prepend":
        return _prepending(step, _quote(":".join(step.paths)))
    if step.kind == "link":
        return _join(["ln", "-s", *step.paths, destination])
    if step.kind in ("copy", "move"):
        program = "cp" if step.kind == "copy" else "mv"
        return " ".join([program, *map(_pattern, step.paths), _quote(destination)])
    pairs = (entry.partition("=") for entry in step.environment)
    variables = [f"{key}={_quote(value)}" for key, _, value in pairs]
    return " ".join([*variables, _join(step.words)])


def _join(words: Sequence[str]) -> str:
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    """A fix from a bundle has to work for whoever sent it, whose shell knows what was redacted."""
    first, *rest = _REDACTED.split(word)
    parts = [_literal(first) if first or not rest else ""]
    for placeholder, after in zip(rest[::2], rest[1::2], strict=True):
        parts.append('"$HOME"' if placeholder.startswith("/") else '"$USER"')
        parts.append(_literal(after) if after else "")
    return "".join(parts)


def _literal(word: str) -> str:
    """What a terminal cannot show, such as a name that is not UTF-8, is spelt for printf."""
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode("utf-8", "surrogateescape")
    escaped = re.sub(rb"[^\w/.:]", lambda match: b"\\%03o" % ord(match[0]), data)
    return f"\"$(printf '{escaped.decode()}')\""


def _pattern(path: str) -> str:
    """Only a `*` in the file's name is left for the shell to expand."""
    folder, slash, name = path.rpartition("/")
    first, *rest = name.split("*")
    return "*".join(_quote(part) if part else "" for part in (folder + slash + first, *rest))
