"""Text from a target stays text."""

from __future__ import annotations

import re

# Control characters, the marks that reorder or break a line, and undecodable bytes of file names.
_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def plain(text: str) -> str:
    """One line that no terminal, XML parser or browser acts on; the rest is shown as escapes."""
    return re.sub(_UNSAFE, lambda match: match[0].encode("unicode_escape").decode("ascii"), text)
