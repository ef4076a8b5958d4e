"""Finds clues in a log, however its lines were wrapped or prefixed.

A terminal breaks a line in the middle of a word, and a mail program at a space. So white space is
taken out of both the text and the patterns, and case is ignored.
"""

from __future__ import annotations

import bisect
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate

from ortdoctor.diagnose.signatures.anchors import Sieve, alternatives
from ortdoctor.support.record import record

MOST_HITS = 12  # different ones, of one clue
_LEAST_TRIES = 500  # of one pattern in one piece of the log, which gets more if it is long
_CHARACTERS_PER_TRY = 500
_CONTEXT = 300
_HISTORY = 1500  # how far back the one who raised an error is looked for
_START = 1_000_000  # characters
_OVERLAP = 8000  # carried from one piece to the next
_REST_LINES = 20
_QUOTE_BEFORE, _QUOTE_AFTER = 90, 130

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|\ ?[+-]\d\d:?\d\d)?"
_LINE_PREFIX = re.compile(
    rf"""\n(?:(?:
        \[?(?:\d{{4}}[-/]\d\d[-/]\d\d[T\ ])?{_TIME}\]?:?(?:\ std(?:out|err)\ [FP])?
      | [A-Z][a-z]{{2}}\ [\ \d]\d\ {_TIME}\ \S{{1,64}}\ \S{{1,64}}:   # syslog
      | \[\ *\d+\.\d+\] | \#\d+\ \d+\.\d+ | ==\d+==                   # dmesg, BuildKit, valgrind
      | [\w.-]{{1,64}}\ +\| | [>|]                                    # Compose, a quotation
      | npm\ (?:ERR!|error)
    )(?:\ |$)){{1,4}}""",
    re.MULTILINE | re.VERBOSE,
)


@record
class Hit:
    line: int
    offset: int  # it orders hits, and wrapping does not change it
    quote: str
    text: str  # this and the next three have no white space
    groups: tuple[str, ...]
    before: str
    after: str
    last_line: int = 0
    history: str = ""  # a longer `before`
    rest: str = ""  # from the start of the match on, with its white space

    @property
    def around(self) -> str:
        """The match in its context, with no white space."""
        return self.before + self.text + self.after


Hits = Mapping[str, list[Hit]]


def scan(
    pieces: Iterable[str], clues: Mapping[str, str], background: Mapping[str, str] | None = None
) -> Hits:
    """By the name of each clue. Every alternative of a pattern should start with plain text.

    The `background` clues are looked for only at the two ends of a long log, and near a hit.
    """
    finders = _Finder(clues), _Finder(background or {})
    skipped: deque[tuple[_Window, int, int]] = deque(maxlen=2)  # the last piece comes in two parts
    for window, start, end in _windows(pieces):
        if start < end and (finders[0].find(window, start, end) or window.offset < _START):
            finders[1].find(window, start, end)
        elif start < end:
            skipped.append((window, start, end))
    for part in skipped:
        finders[1].find(*part)
    hits = {**finders[0].hits, **finders[1].hits}
    return {name: sorted(found, key=lambda hit: hit.offset) for name, found in hits.items()}


class _Finder:
    def __init__(self, clues: Mapping[str, str]) -> None:
        self.hits: dict[str, list[Hit]] = {name: [] for name in clues}
        self._wanted = [(name, *each) for name in clues for each in alternatives(clues[name])]
        self._sieve = _sieve(frozenset(clues.values()))
        self._seen: set[tuple[str, str, str]] = set()

    def find(self, window: _Window, start: int, end: int) -> bool:
        """Whether there was anything new."""
        known, places = len(self._seen), self._sieve.places_in(window.folded)
        for name, anchor, pattern in self._wanted:
            hits = self.hits[name]
            if anchor not in places or len(hits) >= MOST_HITS:
                continue
            for match in window.matches(places[anchor], pattern, start, end):
                key = (name, match[0], window.squeezed[max(0, match.start() - 30) : match.start()])
                if key not in self._seen and len(hits) < MOST_HITS and window.is_whole(match):
                    self._seen.add(key)
                    hits.append(window.hit(match))
        return len(self._seen) > known


@cache
def _sieve(patterns: frozenset[str]) -> Sieve:
    return Sieve(anchor for pattern in patterns for anchor, _ in alternatives(pattern))


def _windows(pieces: Iterable[str]) -> Iterator[tuple[_Window, int, int]]:
    """Each with the span in which a match may start, which leaves room for its context."""
    window, end = _Window("", 1, 0), 0
    for piece in pieces:
        carried = window.text[-_OVERLAP:]
        line = window.first_line + window.text.count("\n") - carried.count("\n")
        start = max(0, len(_squeeze(carried)) - (len(window.squeezed) - end))
        offset = window.offset + len(window.squeezed) - len(_squeeze(carried))
        window = _Window(carried + _unprefixed(piece), line, offset)
        undecided = min(2 * _CONTEXT, len(_squeeze(window.text[-_OVERLAP:])))
        end = max(start, len(window.squeezed) - undecided)
        yield window, start, end
    yield window, end, len(window.squeezed)


def squeezed_log(text: str) -> str:
    """The text as patterns are matched against it."""
    return _squeeze(_unprefixed(text))


def _unprefixed(piece: str) -> str:
    return _LINE_PREFIX.sub("\n", "\n" + piece)[1:]


def _squeeze(text: str) -> str:
    """Bytes drop them several times faster than text does."""
    data = text.encode("utf-8", "surrogatepass")
    return data.translate(None, b" \n").decode("utf-8", "surrogatepass")


class _Window:
    def __init__(self, text: str, first_line: int, offset: int) -> None:
        self.text, self.first_line, self.offset = text, first_line, offset
        self.squeezed = _squeeze(text)
        self.folded = self.squeezed.replace("\u0130", "I").lower()  # which keeps its length

    def matches(
        self, places: list[int], pattern: str, start: int, end: int
    ) -> Iterator[re.Match[str]]:
        """Trying a pattern where its anchor lies is many times faster than searching for it."""
        regex = _compiled(pattern)
        tries = max(_LEAST_TRIES, len(self.text) // _CHARACTERS_PER_TRY)
        within = places[bisect.bisect_left(places, start) : bisect.bisect_left(places, end)]
        for place in within[:tries]:
            if match := regex.match(self.squeezed, place, place + _CONTEXT):
                yield match

    def is_whole(self, match: re.Match[str]) -> bool:
        """False for the start of a longer number: exit code 1390 is no 139."""
        if not match[0][-1].isdigit():
            return True
        row, column = self._position(match.end() - 1)
        return not self._lines[row][column + 1 : column + 2].isdigit()

    def hit(self, match: re.Match[str]) -> Hit:
        start, end = match.span()
        (first, left), (last, right) = self._position(start), self._position(end - 1)
        text = " ".join(self._lines[first : last + 1])
        right += len(text) - len(self._lines[last]) + 1
        head, tail = text[:left], text[right:]
        if len(head) > _QUOTE_BEFORE:
            head = "..." + re.sub(r"^[^ /\\]*", "", head[-_QUOTE_BEFORE:])
        tail = tail.partition(" ; GPU=")[0]  # the host's name follows
        if len(tail) > _QUOTE_AFTER:
            tail = tail[:_QUOTE_AFTER] + "..."
        return Hit(
            self.first_line + first,
            self.offset + start,
            " ".join((head + text[left:right] + tail).split()),
            match[0],
            match.groups(""),
            self.squeezed[max(0, start - _CONTEXT) : start],
            self.squeezed[end : end + _CONTEXT],
            self.first_line + last,
            self.squeezed[max(0, start - _HISTORY) : start],
            "\n".join(self._lines[first : first + _REST_LINES])[left : left + _HISTORY],
        )

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) - line.count(" ") for line in self._lines)]

    def _position(self, index: int) -> tuple[int, int]:
        """The line and column of a character of the squeezed text."""
        row = bisect.bisect_right(self._line_starts, index) - 1
        line, wanted = self._lines[row], index - self._line_starts[row] + 1
        ends = range(1, len(line) + 1)
        return row, bisect.bisect_left(ends, wanted, key=lambda end: end - line.count(" ", 0, end))


@cache
def _compiled(alternative: str) -> re.Pattern[str]:
    return re.compile(alternative, re.IGNORECASE)
