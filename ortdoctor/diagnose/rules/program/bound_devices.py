"""Tensors that the program puts on a device which is not its session's."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.program.misuse import BINDING_DEVICE_MISMATCH
from ortdoctor.diagnose.rules.program.queries import (
    error_id,
    errors_of,
    errors_saying,
    local,
    session_name,
    session_of,
    sessions_of,
    stops_program,
)
from ortdoctor.facts.quotes import quote
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

_CANNOT_REACH = re.compile(r"Failed to find allocator for device|no data transfer registered")
_GPU_NUMBER = re.compile(r"DeviceType:1 [^\]]*DeviceId:(\d+)")


@rule()
def tensor_on_other_gpu(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if program is None:
        return
    for index, error in enumerate(errors_of(program)):
        session = session_of(program, error)
        if session is None or session.fallback_reason or not _CANNOT_REACH.search(error.text):
            continue
        # The options of a native program's session are not all seen.
        if program.process(session.pid).calls_watched or not local(session.registered):
            continue
        options = (session.provider_options.get(name, {}) for name in local(session.registered))
        own = [each.get("device_id", "0") for each in options]
        others = [number for number in _GPU_NUMBER.findall(error.text) if number not in own]
        if others:
            yield BINDING_DEVICE_MISMATCH.finding(
                f"a tensor is bound to GPU {others[0]}, but the session is on GPU {own[0]}",
                confidence="observed",
                about=[session.model, "device_id"],
                explains=[error_id(index)],
                evidence=[quote(error.text), f"this is {session_name(snapshot, session)}"],
                fixes=[Fix(f"give each binding and OrtValue device_id={own[0]}; the default is 0")],
                severity="error" if stops_program(program, error) else "warning",
                subject="program",
            )


@rule()
def device_misnamed(snapshot: Snapshot) -> Iterator[Finding]:
    """A session with only the CPU has a rule of its own, whatever the device is called."""
    for session in sessions_of(snapshot):
        assert snapshot.program is not None
        refused = (x for x in session.bindings if "Unsupported device type" in (x.error or ""))
        binding = next(refused, None)
        if binding and local(session.registered):
            yield BINDING_DEVICE_MISMATCH.finding(
                f"{binding.direction} {binding.name!r} is bound to {binding.device!r}, which is "
                "not a kind of device that ORT knows",
                confidence="observed",
                about=[session.model],
                explains=errors_saying(snapshot.program, binding.error),
                evidence=[f"this is {session_name(snapshot, session)}"],
                fixes=[Fix("give the kind and the number apart: device_type='cuda', device_id=0")],
                severity="error" if snapshot.program.exit_code else "warning",
                subject="program",
            )
