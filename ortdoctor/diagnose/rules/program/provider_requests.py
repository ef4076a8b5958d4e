"""A program that asks for a sound provider in a way that does not get it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.program.queries import (
    errors_saying,
    fell_back,
    is_cpu_first,
    local,
    obtained,
    session_name,
    sessions_of,
    titles,
)
from ortdoctor.diagnose.rules.symptoms.execution import SILENT_FALLBACK, without_provider_options
from ortdoctor.diagnose.rules.symptoms.option_failure import OPTION_CAUSES_FAILURE
from ortdoctor.diagnose.signatures.runtime import BAD_PROVIDER_OPTION
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.quotes import quote
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.program import WatchedSession
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU

CPU_LISTED_FIRST = Code(
    "cpu-listed-first",
    Layer.OPTION,
    "the CPU comes before the accelerator in the list of providers",
    """
    ORT offers each node to the providers in the order of the list. The CPU takes nearly every
    node, so a provider that comes after it stays idle, although `get_providers()` names it.

    It is only a note if another session of the program puts that provider first.
    """,
)
_NAMED_OPTION = re.compile(r'(?:(?:parse|Unknown) provider|Invalid \w+ EP) option:? "?(\w+)')
_NO_SUCH_GPU = re.compile(r"Invalid device ID: -?\d+, must be between 0 \(inclusive\) and (\d+)")


@rule(supersedes=(SILENT_FALLBACK.name,))
def cpu_listed_first(snapshot: Snapshot) -> Iterator[Finding]:
    for session in filter(is_cpu_first, sessions_of(snapshot)):
        idle = local(session.registered)
        yield CPU_LISTED_FIRST.finding(
            f"the program lists the CPU before {titles(idle)}, so the model runs on the CPU",
            confidence="observed",
            about=[session.model],
            provider=idle[0],
            evidence=[f"this is {session_name(snapshot, session)}"],
            fixes=[Fix("put the CPU last", code=f"providers={[*idle, CPU]!r}")],
            severity="note" if obtained(snapshot, idle[0]) else "error",
            subject="program",
        )


@rule(supersedes=(SILENT_FALLBACK.name,))
def provider_option_refused(snapshot: Snapshot) -> Iterator[Finding]:
    for session in sessions_of(snapshot):
        text = session.error or session.fallback_reason or ""
        if re.search(BAD_PROVIDER_OPTION.pattern, text) or _NAMED_OPTION.search(text):
            yield from _refusal(snapshot, session, text)


def _refusal(snapshot: Snapshot, session: WatchedSession, text: str) -> Iterator[Finding]:
    assert snapshot.program is not None
    owners = {key: name for name, options in session.provider_options.items() for key in options}
    keys = [*_NAMED_OPTION.findall(text), *(x for x in re.findall(r"\w+", text) if x in owners)]
    asked = local(session.lost or session.asked)
    if not (keys and asked):
        return
    key = keys[0]
    provider = owners.get(key, asked[0])
    fix = Fix(f"correct {key}, or leave it out; options differ between releases")
    if gpus := _NO_SUCH_GPU.search(text):
        if fell_back(session) or not obtained(snapshot, provider):
            return  # The probe has the same device_id, and the rules for GPUs say more.
        fix = Fix(f"keep device_id below {gpus[1]}, the number of GPUs that the process sees")
    value = session.provider_options.get(provider, {}).get(key)
    option = key if value is None else f"{key}={value}"
    run = snapshot.run_of(provider)
    repeated = without_provider_options(snapshot, run) if run and run.failed and not gpus else ()
    can_be_tried = [x for x in repeated if x.change and key in x.change.provider_options]
    # A program may catch the error, and ask again without the option.
    is_given_up = bool(snapshot.program.exit_code) or not obtained(snapshot, provider)
    yield OPTION_CAUSES_FAILURE.finding(
        f"{providers.title(provider)} refuses the program's option {option}",
        confidence="observed",
        about=[key],
        explains=errors_saying(snapshot.program, session.error),
        provider=provider,
        evidence=[quote(text), f"this is {session_name(snapshot, session)}"],
        fixes=can_be_tried or [fix],
        severity="error" if fell_back(session) or (session.error and is_given_up) else "warning",
        subject="program",
    )
