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


def _command(step: Step) -> str:
    name, destination = step.variable, step.destination or ""
    if step.kind == "set":
        return f"export {name}={_quote(step.value or '')}"
    if step.kind == "unset":
        return f"unset {name}"
    if step.kind == "prepend":
        # An empty entry would put the working folder on the path.
        return f'export {name}={_quote(":".join(step.paths))}"${{{name}:+:${name}}}"'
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
