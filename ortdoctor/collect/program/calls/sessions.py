"""Turns calls into the same records of sessions and errors that the Python watcher gives."""

from __future__ import annotations

import itertools
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from ortdoctor.collect.program.calls.call import Call
from ortdoctor.collect.program.calls.functions import RUNS
from ortdoctor.collect.program.calls.objects import Objects
from ortdoctor.collect.program.calls.session_setup import Setup
from ortdoctor.facts.snapshot.program import (
    Binding,
    ProgramError,
    TensorSpec,
    UseAfterFork,
    WatchedSession,
)
from ortdoctor.facts.snapshot.target import CPU

_MOST_BINDINGS = 50
_MOST_KINDS_OF_ERROR = 200

_numbers = itertools.count()


@dataclass(eq=False)
class SessionRecord:
    facts: WatchedSession
    appended: tuple[str, ...]
    key: str = field(default_factory=lambda: f"native {next(_numbers)}")

    def update(self, **fields: object) -> None:
        self.facts = replace(self.facts, **fields)  # type: ignore[arg-type]

    def created(self) -> None:
        """The C API never drops a provider by itself, and always adds the CPU's."""
        self.update(registered=tuple(dict.fromkeys((*self.appended, CPU))))

    def bind(self, binding: Binding) -> None:
        """A binding is noted before ORT answers, in case it never does, and again afterwards."""
        others = [each for each in self.facts.bindings if each != replace(binding, error=None)]
        if binding not in others and len(others) < _MOST_BINDINGS:
            self.update(bindings=(*others, binding))

    def used_in(self, call: Call, returned: bool, error: str | None = None) -> None:
        pid = call.process.pid
        if pid != self.facts.pid:
            action: Literal["run", "release"] = "run" if call.function in RUNS else "release"
            others = (
                use for use in self.facts.after_fork if (use.pid, use.action) != (pid, action)
            )
            self.update(after_fork=(*others, UseAfterFork(pid, action, returned, error)))


def new_session(call: Call, setup: Setup) -> SessionRecord:
    model, size = None, None
    if call.has("path"):
        model = os.path.abspath(
            os.path.join(call.process.working_folder() or "", call.path("path"))
        )
        with suppress(OSError):
            size = os.path.getsize(model)
    else:
        size = call["size"]
    facts = WatchedSession(
        call.process.pid,
        model,
        size,
        # In the C API, to append nothing is how the CPU is asked for.
        asked=(*setup.refused, *setup.appended) or (CPU,),
        options=setup.options,
        provider_options={name: given for name, given in setup.appended.items() if given},
        fallback_reason=next(iter(setup.refused.values()), None),
    )
    return SessionRecord(facts, tuple(setup.appended))


def device_bindings(call: Call, objects: Objects) -> list[Binding]:
    """The inputs and outputs of a call that are on a device."""
    if call.function.startswith("Bind"):
        source = objects.given(call, "value") or objects.given(call, "memory")
        if source is None or source.released or source.device is None:
            return []
        way: Literal["input", "output"] = "input" if call.function == "BindInput" else "output"
        return [Binding(call.text(call["name"]), way, source.device, call.has("value"))]
    found = []
    for way, name, address in call.named_values():
        value = objects.find("value", address)
        if value and value.device and not value.released:
            found.append(Binding(call.text(name), way, value.device, True))
    return found


def feed_of(call: Call, objects: Objects) -> tuple[TensorSpec, ...] | None:
    if not call.has("inputs"):
        return None
    names = call.texts(call["input_names"], call["input_count"])
    addresses = call.pointers(call["inputs"], call["input_count"])
    if not len(names) == len(addresses) == call["input_count"]:
        return None
    feed = []
    for name, address in zip(names, addresses, strict=True):
        value = objects.find("value", address)
        if value and value.element_type and not value.released:
            feed.append(TensorSpec(name, value.element_type, value.shape))
        else:
            feed.append(TensorSpec(name, "OrtValue"))
    return tuple(feed)


@dataclass(eq=False)
class ErrorRecord:
    facts: ProgramError
    session: SessionRecord | None


class Errors:
    """Errors that differ only in their numbers are counted as one."""

    def __init__(self) -> None:
        self._by_kind: dict[tuple[object, ...], ErrorRecord] = {}
        self.overflowed = False

    def all(self) -> list[ErrorRecord]:
        return list(self._by_kind.values())

    def add(self, error: ProgramError, session: SessionRecord | None) -> ErrorRecord | None:
        words = re.sub(r"\b(0x[0-9a-f]+|\d+)\b", "#", error.text)
        if len(self._by_kind) >= _MOST_KINDS_OF_ERROR:
            words = words[:60]  # its text may quote each request
        kind = error.during, words, session and session.facts.model
        if known := self._by_kind.get(kind):
            has_shapes = any(each.shape for each in known.facts.feed or ())
            count = known.facts.count + 1
            known.facts = replace(known.facts if has_shapes else error, count=count)
        elif len(self._by_kind) < 2 * _MOST_KINDS_OF_ERROR:
            self._by_kind[kind] = ErrorRecord(error, session)
        else:
            self.overflowed = True
        return self._by_kind.get(kind)

    def drop(self, texts: list[str]) -> None:
        kept = self._by_kind.items()
        self._by_kind = {kind: each for kind, each in kept if each.facts.text not in texts}
