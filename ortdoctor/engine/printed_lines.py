"""Keeps the lines of a program's error output that match a signature, in bounded memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ortdoctor.collect.log_text import clean
from ortdoctor.facts.snapshot.process import Crash

_PIECE = 1 << 20
_OVERLAP = 4000  # a message may span lines, and is read with the frame before it
_MOST_OF_A_KIND = 3
_NO_DIGITS = str.maketrans("", "", "0123456789")


class PrintedLines:
    def __init__(self) -> None:
        self._waiting = bytearray()
        self._carried = ""
        self._kept: list[str] = []

    def take(self, data: bytes) -> None:
        self._waiting += data
        if len(self._waiting) >= _PIECE:
            self._scan(self._waiting.rfind(b"\n") + 1 or len(self._waiting))

    def lines(self) -> tuple[str, ...]:
        if self._waiting:
            self._scan(len(self._waiting))
        return tuple(self._kept)

    def _scan(self, size: int) -> None:
        from ortdoctor.diagnose.signatures.lines import MOST_LINES, matching_lines

        text = self._carried + clean(self._waiting[:size].decode("utf-8", "replace"))
        del self._waiting[:size]
        self._carried = text[-_OVERLAP:].partition("\n")[2]
        found = matching_lines(text)
        if len(found) >= MOST_LINES:  # one that is repeated must not crowd out another
            found = matching_lines("\n".join(_thinned(text.split("\n"))))
        kept = _thinned(list(dict.fromkeys((*self._kept, *found))))
        if len(kept) > MOST_LINES:
            kept = kept[: MOST_LINES // 2] + kept[-MOST_LINES // 2 :]
        self._kept = kept


def without_private_message(crash: Crash) -> Crash:
    """An exception of the program's own may hold its data, and is treated as its output is."""
    if crash.message is None or (crash.exception or "").startswith(("Ort::", "onnxruntime::")):
        return crash
    from ortdoctor.diagnose.signatures.lines import matching_lines

    return replace(crash, message="\n".join(matching_lines(crash.message)) or None)


def _thinned(lines: list[str]) -> list[str]:
    """Only the first few of those that differ in nothing but their numbers."""
    counts: Counter[str] = Counter()
    kept = []
    for line in lines:
        kind = line.translate(_NO_DIGITS)
        counts[kind] += 1
        if counts[kind] <= _MOST_OF_A_KIND:
            kept.append(line)
    return kept
