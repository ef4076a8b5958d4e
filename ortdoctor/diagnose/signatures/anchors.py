"""The plain text that each pattern starts with, and a quick test of which ones a text holds.

Searching a large log once for each anchor would make every new signature cost time. Instead the
text is read as aligned groups of a few bytes. Wherever an anchor lies, all of the whole groups
at one of its alignments must be among them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain

_SHORT, _LONG = 4, 8  # the longer groups tell more, but a short anchor may hold none of them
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

    def present_in(self, text: str) -> set[str]:
        candidates = self._anchors if len(text) < _WORTH_SIEVING else self._sieved(text)
        return {anchor for anchor in candidates if anchor in text}

    def _sieved(self, text: str) -> set[str]:
        seen = self._wanted.intersection(_all_groups(_encoded(text)))
        return {anchor for anchor, groups in self._needs if seen.issuperset(groups)}

    @cached_property
    def _needs(self) -> list[tuple[str, tuple[int, ...]]]:
        """Each anchor at each alignment, with the groups that it then holds."""
        return [
            (anchor, tuple(_all_groups(_encoded(anchor)[shift:])))
            for anchor in self._anchors
            for shift in range(_SHORT)
        ]

    @cached_property
    def _wanted(self) -> set[int]:
        return {group for _, groups in self._needs for group in groups}


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _all_groups(data: bytes) -> Iterable[int]:
    """A short group and a long one start at every fourth byte."""
    return chain(_groups(data, _SHORT), _groups(data, _LONG), _groups(data[_SHORT:], _LONG))


def _groups(data: bytes, size: int) -> Iterable[int]:
    whole = memoryview(data)[: len(data) - len(data) % size]
    return whole.cast("Q") if size == _LONG else whole.cast("I")
