"""Holds each call against the table of objects, and keeps those that break a rule."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ortdoctor.collect.program.calls.call import Call
from ortdoctor.collect.program.calls.freed_memory import begins_with_link, how_freed
from ortdoctor.collect.program.calls.functions import RUNS, TYPES, described
from ortdoctor.collect.program.calls.objects import Object, Objects
from ortdoctor.facts.snapshot.calls import MisuseKind

_MOST_NAMES = 2000


@dataclass
class Breach:
    kind: MisuseKind
    object: str
    call: Call
    earlier: Call | None = None
    detail: str | None = None
    # One that is not certain may be harmless or mistaken. It counts only if that call crashes.
    is_certain: bool = True


class Lifetimes:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._names: dict[int, dict[str, Call]] = {}  # those that ORT handed out, by address

    def breaches(self, call: Call, in_progress: list[Call]) -> Iterator[Breach]:
        """Asked before the call has any effect. `in_progress` are those of other threads."""
        function = described(call.function)
        for kind in function.takes:
            if call[kind] == 0 and kind not in function.optional:
                yield Breach("null-object", TYPES[kind], call, is_certain=False)
        for target in self._given(call):
            yield from _breaches_of(target, call)
            if function.releases and target.references == 1:
                for other in in_progress:
                    # RunAsync may still be returning when its callback has released everything.
                    if other.function != "RunAsync" and target in self._given(other):
                        title, is_certain = TYPES[target.kind], target.kind == "session"
                        yield Breach("released-in-use", title, other, call, is_certain=is_certain)
        if call.function in RUNS:
            yield from self._freed_buffers(call)
        if not function.releases and (binding := self._objects.given(call, "binding")):
            for other in in_progress:
                only_reads = call.function == other.function == "GetBoundOutputValues"
                if self._objects.given(other, "binding") is binding and not only_reads:
                    yield Breach("used-by-two-threads", TYPES["binding"], call, other)

    def released_meanwhile(self, call: Call) -> Iterator[Breach]:
        """For a call whose start was not seen, so that its session was still alive then."""
        session = self._objects.given(call, "session")
        if not (session and session.released) or call.function not in ("Run", "RunWithBinding"):
            return
        if session.remains is None or session.is_surely_gone(call):
            yield Breach("released-in-use", TYPES["session"], call, session.released)

    def note_name(self, call: Call) -> None:
        if len(self._names) < _MOST_NAMES:
            address = call.pointer(call["out"])
            self._names.setdefault(address, {}).setdefault(call.text(address), call)

    def freed_names(self, call: Call, error: str) -> Iterator[Breach]:
        """For a run that ORT has refused. A name is freed through its allocator, and not seen."""
        if not call.has("input_names") or "name" not in error.lower():
            return
        inputs = call.pointers(call["input_names"], call["input_count"])
        outputs = call.pointers(call["output_names"], call["output_count"])
        texts = [call.text(address) for address in (*inputs, *outputs)]
        for address, now in zip((*inputs, *outputs), texts, strict=True):
            is_text = now.isprintable() and now != "" and "\ufffd" not in now
            is_garbage = not is_text or begins_with_link(address, call)
            # A freed name's place is often taken by the next name, which the run then has twice.
            is_overwritten = is_garbage or texts.count(now) > 1
            lost = [each for each in self._names.get(address, {}).items() if each[0] != now]
            if lost and is_overwritten:
                name, source = lost[0]
                yield Breach("name-freed", name, call, source)
            elif is_garbage:
                yield Breach("name-freed", "", call)

    def _given(self, call: Call) -> list[Object]:
        found = [self._objects.given(call, kind) for kind in described(call.function).takes]
        if call.has("inputs"):
            values = call.pointers(call["inputs"], call["input_count"])
            values += call.pointers(call["outputs"], call["output_count"])
            found += (self._objects.find("value", address) for address in values)
        return [each for each in found if each]

    def _freed_buffers(self, call: Call) -> Iterator[Breach]:
        binding = self._objects.given(call, "binding")
        buffers = dict(binding.bound) if binding and not binding.released else {}
        for _, name, address in call.named_values():
            value = self._objects.find("value", address)
            if value and value.buffer and not value.released:
                buffers[call.text(name)] = value.buffer
        for label, buffer in buffers.items():
            if buffer and (how := how_freed(buffer, call)):
                yield Breach("buffer-freed", label, call, buffer.lent_by, how)


def _breaches_of(target: Object, call: Call) -> Iterator[Breach]:
    title, releases, needs = TYPES[target.kind], described(call.function).releases, target.needs
    if target.released:
        kind: MisuseKind = "released-twice" if releases else "used-after-release"
        yield Breach(kind, title, call, target.released, is_certain=target.is_surely_gone(call))
    elif releases and target.is_lent:
        yield Breach("not-owned", title, call, target.made, is_certain=False)
    elif target.made.library != call.library:
        # The plain structs work in any copy, and an allocator is a table of its own functions.
        is_certain = target.kind in ("env", "session")
        yield Breach("other-copy", title, call, target.made, target.made.library, is_certain)
    elif needs and needs.released:
        # Programs release things in the wrong order as they exit, and mostly get away with it.
        is_certain = call.function in RUNS and target.kind != "value" and needs.was_destroyed
        is_certain |= target.is_lent and needs.is_surely_gone(call)
        yield Breach("outlived", title, call, needs.released, TYPES[needs.kind], is_certain)
