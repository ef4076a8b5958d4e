"""On Windows, ORT writes its log lines in UTF-16, between other people's 8-bit text."""

from __future__ import annotations

import re

# From the year of the time stamp to the end of the line, or of what was kept.
_WIDE_LINE = rb"(?s)(?:\d\0){4}-\0(?:..)*?(?:\n\0|.?\Z)"


def narrowed(data: bytes) -> bytes:
    """The same in UTF-8. The NULs in colour codes and in continued lines are dropped."""
    if b"\0" in data:
        data = re.sub(_WIDE_LINE, lambda line: line[0].decode("utf-16-le", "ignore").encode(), data)
    return data.replace(b"\0", b"")
