"""The plain text that each pattern starts with, and a quick test of which ones a text holds.

Searching a large log once for each anchor would make every new signature cost time. Instead the
text is read once, as aligned groups of four bytes. Wherever an anchor lies, all of the whole groups
at one of its four alignments must be among them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

_GROUP = 4
_SHORTEST_SIEVED = 2 * _GROUP - 1  # a shorter anchor may hold no whole group
_WORTH_SIEVING = 20_000  # characters


@cache
def alternatives(pattern: str) -> list[tuple[str, str]]:
    """Each alternative of a pattern, less its spaces, with its anchor in lower case."""
    parts, depth = [""], 0
    for token in re.findall(r"\\.|\[(?:\\.|[^\]])*\]|[^\\\[()|]+|.", pattern):
        depth += (token == "(") - (token == ")")
        if token == "|" and depth == 0:
            parts.append("")
        else:
            parts[-1] += token if token[0] in "\\[" else token.replace(" ", "")
    return [(_anchor(part), part) for part in parts]


def _anchor(pattern: str) -> str:
    plain = re.match(r"(?:(?:\\\W|[^\\()\[.?*+{^$])(?![?*{]))+", pattern)
    if plain is None:
        raise ValueError(f"{pattern!r} does not start with plain text")
    return re.sub(r"\\(.)", r"\1", plain[0]).lower()


class Sieve:
    def __init__(self, anchors: Iterable[str]) -> None:
        self._anchors = set(anchors)
        self._needs: list[tuple[str, frozenset[int]]] = []
        self._wanted: set[int] = set()

    def present_in(self, text: str) -> set[str]:
        candidates = self._anchors if len(text) < _WORTH_SIEVING else self._sieved(text)
        return {anchor for anchor in candidates if anchor in text}

    def _sieved(self, text: str) -> set[str]:
        if not self._needs:
            self._prepare()
        seen = self._wanted.intersection(_groups(_encoded(text)))
        return {anchor for anchor, groups in self._needs if groups <= seen}

    def _prepare(self) -> None:
        for anchor in self._anchors:
            data = _encoded(anchor)
            if len(data) < _SHORTEST_SIEVED:
                self._needs.append((anchor, frozenset()))
                continue
            for shift in range(_GROUP):
                groups = frozenset(_groups(data[shift:]))
                self._needs.append((anchor, groups))
                self._wanted |= groups


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _groups(data: bytes) -> Iterable[int]:
    return memoryview(data)[: len(data) - len(data) % _GROUP].cast("I")
