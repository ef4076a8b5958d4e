"""Takes off a log what a web page, a drawn box or a program's quoting has added to it."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator

from ortdoctor.collect.log_text import clean

# Rich and uv draw boxes and trees around an error.
_SIGNS_OF_A_BOX = "\u2500\u2502\u2503"
_BOX_DRAWING = re.compile("[\u2500-\u257f\u25b6\u2771]+")
# Only entities that end in a semicolon, since "&reg" may be part of an address.
_ENTITY = re.compile(r"&(?:amp;)?(?:lt|gt|amp|quot|apos|nbsp|#\d{2,5}|#x[0-9A-Fa-f]{2,4});")
# A program quotes its child's output as the repr of bytes, or as a JSON string.
_QUOTING = ("b'", 'b"', '": "', '":"', "\\n ", "\\n[", "\\r\\n", "\\x00")
_UNQUOTED_PATH = re.compile(r":\\\w(?<=[A-Z]:\\\w)")  # quoting would have doubled the backslash
_BACKSLASH = "\0"  # it stands for an escaped one meanwhile, since clean text has no NUL
# A line break becomes a space, so that every line keeps its number.
_ESCAPES = {"\\\\": _BACKSLASH, "\\n": " ", "\\r": "", "\\t": " ", "\\'": "'", '\\"': '"'}
_NUMBERED_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}(?:\\x[0-9a-f]{2})*|u[0-9a-fA-F]{4})")


def pasted_pieces(pieces: Iterable[str]) -> Iterator[str]:
    """The pieces are clean text already."""
    for text in pieces:
        if "\\" in text and any(sign in text for sign in _QUOTING):
            parts = text.split("\n") if _UNQUOTED_PATH.search(text) else [text]
            text = "\n".join(map(_unquoted, parts))
        if "&" in text:
            text = _ENTITY.sub(lambda match: clean(html.unescape(html.unescape(match[0]))), text)
        if any(sign in text for sign in _SIGNS_OF_A_BOX):
            text = _BOX_DRAWING.sub(" ", text)
        yield text


def _unquoted(text: str) -> str:
    if "\\" not in text or _UNQUOTED_PATH.search(text):
        return text
    if not any(sign in text for sign in _QUOTING):
        return text
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    if "\\" not in text:
        return text.replace(_BACKSLASH, "\\")
    return clean(_NUMBERED_ESCAPE.sub(_characters, text).replace(_BACKSLASH, "\\"))


def _characters(escape: re.Match[str]) -> str:
    data = bytes.fromhex(escape[0][2:].replace("\\x", ""))
    text = data.decode("utf-8" if escape[0][1] == "x" else "utf-16-be", "replace")
    return re.sub("[\0\r]", "", text).replace("\n", " ")
