"""Keeps a CI runner from taking text in a log for a command.

GitHub's obeys a line that starts with `::`, and `##[` anywhere; Azure's obeys `##vso[`. This is
done everywhere, since a container that a job starts cannot tell who reads its output.
"""

from __future__ import annotations

import re

_TRIGGER = r"(?im)^[^\S\n]*:(?=:)|##(?:vso)?\["
# In JSON and markup the escape reads back as the same character.
_ESCAPES = {"json": "\\u{:04x}", "junit": "&#{};", "html": "&#{};"}


def inert(text: str, format_name: str = "text") -> str:
    if "::" not in text and "##" not in text:
        return text
    escape = _ESCAPES.get(format_name, "\\x{:02x}")
    return re.sub(_TRIGGER, lambda m: m[0][:-1] + escape.format(ord(m[0][-1])), text)
