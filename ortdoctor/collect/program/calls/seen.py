"""All that the calls of one process showed, once it has ended."""

from __future__ import annotations

from collections.abc import Mapping

from ortdoctor.facts.snapshot.calls import ApiCall, Misuse, RefusedApi
from ortdoctor.facts.snapshot.program import ProgramError, WatchedSession
from ortdoctor.support.record import record


@record
class SeenCalls:
    sessions: Mapping[str, WatchedSession]  # by keys that no other process has
    errors: tuple[tuple[ProgramError, str | None], ...]  # each with its session's key
    misuses: tuple[Misuse, ...]
    refused_apis: tuple[RefusedApi, ...]
    refused_custom_ops: Mapping[str, str]
    crashed_in: ApiCall | None
    saw_all_sessions: bool  # it had some, and the providers of each are known
    problems: tuple[str, ...]  # how evidence was lost
    libraries: tuple[str, ...] = ()  # the copies of ORT whose API it got
