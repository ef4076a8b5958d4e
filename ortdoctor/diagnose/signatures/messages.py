"""Finds the signatures that need no more than their own words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.signatures import bindings, imports, macos, models, runtime
from ortdoctor.diagnose.signatures.scan import Hits
from ortdoctor.diagnose.signatures.symptom import (
    Reader,
    Signature,
    Symptom,
    check_command,
    signature,
)
from ortdoctor.facts.catalog import providers


def _signatures() -> Iterator[Signature]:
    for module in (imports, bindings, runtime, models, macos):
        yield from (value for value in vars(module).values() if isinstance(value, Signature))
    for provider in reversed(providers.PROVIDERS):
        if provider.no_device_text:
            summary = f"{provider.title} finds no device"
            yield signature(provider.no_device_text, summary, "no-device")


SIGNATURES = tuple(_signatures())

# Any program may say these, so they count only in a log that names ORT. A hit has no spaces.
_EVERYDAY = re.compile(
    r"Invalid input name|Missing Input:|Model requires|This is an invalid model|Invalid device ID"
    r"|Exception during initialization|Conflicting session|Integer (division|modulo)"
    r"|cannot get file size|Invalid fd|No graph was found|No supported adapters"
    r"|: failed to map segment|Could not find an implementation|Original error was"
    r"|your machine doesn't support".replace(" ", ""),
    re.IGNORECASE,
)
_PROVIDER = r"(\w{2,30}ExecutionProvider)"
_CLUES = {
    **{each.pattern: each.pattern for each in SIGNATURES},
    **{each.only_with: each.only_with for each in SIGNATURES if each.only_with},
    "not built": rf"Specified provider '{_PROVIDER}' is not in available provider names",
    "not created": rf"Failed to create {_PROVIDER}|when using \[\(?'(?!CPU){_PROVIDER}",
}


def _read(hits: Hits) -> Iterator[Symptom]:
    for each in SIGNATURES:
        ours = [hit for hit in hits[each.pattern] if hits["ORT"] or not _EVERYDAY.match(hit.text)]
        if ours and each.only_with is None:
            yield replace(each.symptom, hits=(ours[0],))
        elif ours and each.only_with and hits[each.only_with]:
            yield replace(each.symptom, hits=(ours[0], hits[each.only_with][0]))
    for hit in hits["not built"]:
        (name,) = hit.groups
        yield Symptom(
            f"the ORT that was imported has no {providers.title(name)} provider",
            ("provider-not-in-build", "conflicting-packages"),
            (hit,),
            name,
            check_command(name),
        )
    for hit in hits["not created"]:
        (name,) = hit.groups
        yield Symptom(
            f"{providers.title(name)} did not start, and the session went on without it",
            ("silent-fallback",),
            (hit,),
            name,
            check_command(name),
            vague=True,
        )


READER = Reader(_CLUES, _read)
