"""Replaces each private text by a placeholder, the same one wherever it stands."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import count

from ortdoctor.output.redaction.identity import Identity
from ortdoctor.output.redaction.labelled import labelled_secrets
from ortdoctor.output.redaction.shapes import (
    NOBODY,
    SHAPES,
    SHORTEST_SECRET,
    Kind,
    is_ordinary,
    is_plain,
)
from ortdoctor.support.secret_names import may_name_a_secret

# One word for a shell, and one part of a path or of a list of paths, on any system.
PLACEHOLDER = re.compile(r"redacted-(?:user|home|host|secret|id)(?:-\d+)?")

_OUTPUT_LABEL = re.compile(r"(stdout|stderr|message|error|reason|output)$")
_LIBRARY = re.compile(r"(?<![\w.+-])[\w.+-]{1,100}\.(?:so|dll|dylib|pyd)\b[.\d]*")
_SHORTEST_VALUE = 8
_FOUND_INSIDE_WORDS_FROM = 6  # letters
_MOST_HUNTED = 100  # each slows the search; the rest go only where their shape shows them
_SYSTEM_FOLDERS = ("usr", "var", "opt")


class Redactor:
    """It first reads all the texts, since a name that one gives away must go from the others."""

    def __init__(
        self, identity: Identity, texts: Iterable[tuple[str, str]], packages: Iterable[str] = ()
    ) -> None:
        """Each text comes with the name of the field or option that holds it."""
        labelled = dict.fromkeys(texts)
        everything = "\n".join(text for text, _ in labelled)
        self._taken = set(PLACEHOLDER.findall(everything))
        self._placeholders: dict[str, str] = {}
        self._numbers: dict[Kind, Iterator[int]] = defaultdict(lambda: count(1))
        self._hunted: dict[str, tuple[str, str]] = {}  # a pattern, and what replaces it
        self._finder = re.compile("")
        self._replacements: list[str] = []
        self._done: dict[str, str] = {}
        facts = "\n".join(text for text, label in labelled if not _OUTPUT_LABEL.search(label))
        # A secret that is part of one of these names goes only where its label shows it.
        self._public = "\n".join((*packages, *set(_LIBRARY.findall(facts)))).lower()

        self._learn_names(identity)
        for text, label in labelled:
            if _holds_secret(label, text):
                self._learn("secret", text)
        for text in dict.fromkeys(text for text, _ in labelled):
            for kind, private in _privates(text):
                if len(self._hunted) < _MOST_HUNTED:
                    self._learn(kind, private)
        for name, value in identity.variables.items():
            # A value that is also a path or a version in the facts is not the variable's alone.
            printed = len(value) >= _SHORTEST_VALUE and value not in facts
            if value in everything and (printed or may_name_a_secret(name)):
                self._learn("secret", value)
        folded = everything.lower()
        self.hunted = [
            text for text in self._hunted if re.split(r"[\\/]", text)[-1].lower() in folded
        ]
        self.hunt(self.hunted)

    def hunt(self, texts: Collection[str]) -> None:
        """Only these of `hunted` are replaced everywhere; the rest where a shape shows them."""
        chosen = [self._hunted[text] for text in sorted(texts, key=len, reverse=True)]
        patterns = (PLACEHOLDER.pattern, *(f"({pattern})" for pattern, _ in chosen))
        self._finder = re.compile("|".join(patterns))
        self._replacements = [replacement for _, replacement in chosen]
        self._done = {}

    def __call__(self, text: str, label: str = "") -> str:
        if _holds_secret(label, text):
            return self._placeholder("secret", text)
        if text not in self._done:
            result = _without_labelled(text, partial(self._placeholder, "secret"))
            result = self._finder.sub(self._replace_hunted, result)
            for kind, shape in SHAPES:
                result = shape.sub(partial(self._replace_shape, kind), result)
            self._done[text] = result
        return self._done[text]

    def _replace_hunted(self, match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        replacement = self._replacements[match.lastindex - 1]
        is_home = replacement.startswith("redacted-home")
        return match[0][0] + replacement if is_home else replacement

    def _replace_shape(self, kind: Kind, match: re.Match[str]) -> str:
        before, after = match.start(1) - match.start(), match.end(1) - match.start()
        return match[0][:before] + self._placeholder(kind, match[1]) + match[0][after:]

    def _learn_names(self, identity: Identity) -> None:
        for user in identity.users:
            self._learn("user", user)
        for host in identity.hosts:
            self._learn("host", host)
        for home in identity.homes:
            *parents, name = re.split(r"[\\/]+", home.rstrip("\\/"))
            parents = parents[1:]  # less the root or the drive
            if parents and parents[-1].lower() in ("home", "users"):
                self._learn("user", name)
            elif parents and name in identity.users and parents[0] not in _SYSTEM_FOLDERS:
                path = "".join(rf"[\\/]{{1,4}}{re.escape(part)}" for part in (*parents, name))
                self._hunted[home] = (rf"(?i:{path})(?![\w.-])", self._placeholder("home", home))

    def _learn(self, kind: Kind, private: str) -> None:
        if private in self._hunted or (is_ordinary(private) and kind in ("user", "host")):
            return
        if kind in ("secret", "id") and (len(private) < SHORTEST_SECRET or is_plain(private)):
            return
        if kind == "secret" and private.lower() in self._public:
            return
        placeholder = self._placeholder(kind, private)
        if placeholder == private:
            return
        self._hunted[private] = (_pattern(kind, private), placeholder)
        if kind == "host" and "." in private:
            self._learn(kind, private.partition(".")[0])
        if kind == "secret" and ":" in private:  # a URL's user:password
            self._learn(kind, private.partition(":")[2])

    def _placeholder(self, kind: Kind, private: str) -> str:
        is_done = PLACEHOLDER.fullmatch(private) or (kind == "user" and PLACEHOLDER.match(private))
        if is_done or (kind == "user" and NOBODY.fullmatch(private)):
            return private
        key = private if kind == "secret" else private.lower()
        if key not in self._placeholders:
            first = f"redacted-{kind}"
            names = (first if n == 1 else f"{first}-{n}" for n in self._numbers[kind])
            self._placeholders[key] = next(name for name in names if name not in self._taken)
        return self._placeholders[key]


def _holds_secret(label: str, text: str) -> bool:
    """The label is the name of a field or an option, or else a path, which says nothing."""
    if not text or label == "key" or re.search(r"[\\/]", label):
        return False
    return may_name_a_secret(label)


def _without_labelled(text: str, placeholder: Callable[[str], str]) -> str:
    pieces, position = [], 0
    for start, end in labelled_secrets(text):
        pieces += [text[position:start], placeholder(text[start:end])]
        position = end
    return "".join(pieces) + text[position:]


def _privates(text: str) -> Iterator[tuple[Kind, str]]:
    for start, end in labelled_secrets(text):
        yield "secret", text[start:end]
        # The value may have been taken to run on past the secret.
        yield "secret", re.split(r"[\s,;]", text[start:end])[0]
    for kind, shape in SHAPES:
        for private in shape.findall(text):
            yield kind, private


def _pattern(kind: Kind, private: str) -> str:
    text = re.escape(private)
    if kind == "secret":
        return text
    if len(private) >= _FOUND_INSIDE_WORDS_FROM:
        return f"(?i:{text})"
    return rf"(?i:(?:(?<![^\W\d_])|(?<=%2F)|(?<=%5C)){text}(?![^\W\d_]))"
