"""Sessions that name no provider."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.program.queries import (
    errors_saying,
    local,
    session_name,
    sessions_of,
    titles,
)
from ortdoctor.diagnose.signatures.runtime import LIST_DEMANDED
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU

PROVIDERS_NOT_LISTED = Code(
    "providers-not-listed",
    Layer.OPTION,
    "a session is created with no list of providers",
    """
    ORT does not choose a GPU by itself. Without `providers=`, a recent release runs on the CPU and
    prints nothing, although `get_device()` says GPU. An older GPU package raises a ValueError
    instead, and so does the CPU package 1.16.0.

    Name the providers, best first. To use the CPU on purpose, name that alone.
    """,
)


@rule(supersedes=("silent-fallback",))
def providers_not_listed(snapshot: Snapshot) -> Iterator[Finding]:
    program, sessions = snapshot.program, sessions_of(snapshot)
    unlisted = [session for session in sessions if not session.asked]
    if program is None or not unlisted:
        return
    purpose = local(snapshot.runtime.purpose if snapshot.runtime else ())
    refused = next((x for x in unlisted if re.search(LIST_DEMANDED.pattern, x.error or "")), None)
    # A program that names an accelerator somewhere knows how, and chose the CPU for the rest.
    on_cpu = not any(local(each.asked) or local(each.registered) for each in sessions)
    if refused:
        session, provider = refused, None
        stops = bool(program.exit_code) or not any(each.registered for each in sessions)
        summary = f"ORT {snapshot.ort_version} refuses a session that names no provider"
    elif purpose and on_cpu and unlisted[0].registered:
        session, provider, stops = unlisted[0], purpose[0], purpose[0] in program.demanded
        summary = f"the program names no provider, so it gets the CPU and not {titles(purpose)}"
    else:
        return
    yield PROVIDERS_NOT_LISTED.finding(
        summary,
        confidence="observed",
        about=[session.model],
        explains=errors_saying(program, session.error),
        provider=provider,
        evidence=[f"this is {session_name(snapshot, session)}"],
        fixes=[
            Fix(
                "name the providers",
                code=f"onnxruntime.InferenceSession(path, providers={[*purpose, CPU]!r})",
            )
        ],
        severity="error" if stops else "warning",
        subject="program",
    )
