"""Quotes what ORT printed, without its times, source lines and status codes."""

from __future__ import annotations

import re

from ortdoctor.facts.snapshot.runs import ProviderRun

_LOG_PREFIX = re.compile(r"^.*?\[[VIWEF]:onnxruntime:[^\]]*\] ")
# ORT puts a file, a line and a whole C++ signature before the message.
_SOURCE_LOCATION = re.compile(
    r"\S+\.(cc|h|cpp):\d+ .*?(\)>?( const)?( \[with [^\]]*\])?|was false\.) (?=[\[A-Z])"
)
_STATUS_PREFIX = re.compile(r"\[ONNXRuntimeError\] : \d+ : [A-Z_]+ : ")
_FILLER = re.compile(r"^\W*$|EP Error \*|^Falling back to|^warnings\.warn|^Traceback|^File \"")
_LONGEST_LINE = 5000
_LONGEST_QUOTE = 400


def without_log_prefix(line: str) -> str:
    """The message alone, without ORT's time, source location and status code."""
    line = _SOURCE_LOCATION.sub("", _LOG_PREFIX.sub("", line[:_LONGEST_LINE]))
    return _STATUS_PREFIX.sub("", line).strip()


def quoted(run: ProviderRun | None, pattern: str = "", most: int = 1) -> list[str]:
    """The last lines that the child printed or raised which match, without ORT's log prefixes."""
    lines = map(without_log_prefix, run.said.splitlines() if run else ())
    kept = [line for line in lines if re.search(pattern, line) and not _FILLER.search(line)]
    return list(dict.fromkeys(map(_as_evidence, kept)))[-most:]


def quote(text: str) -> str:
    """One error, on one line."""
    return _as_evidence(without_log_prefix(" ".join(text.split())))


def _as_evidence(line: str) -> str:
    if len(line) > _LONGEST_QUOTE:
        line = line[:_LONGEST_QUOTE] + "..."
    return f"it said: {line}"
