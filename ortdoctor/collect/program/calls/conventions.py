"""Notices a 32-bit Windows program that calls ORT's __stdcall functions as if they were __cdecl."""

from __future__ import annotations

from typing import NamedTuple

from ortdoctor.collect.program.calls.call import Call, Process
from ortdoctor.collect.program.calls.call_sites import own_caller
from ortdoctor.facts.snapshot.calls import ApiCall, WrongConvention
from ortdoctor.system.binaries.x86_calls import Expectation, expectation

_MOST_SITES = 200
_MOST_NAMED = 3
_NEARBY = 200  # bytes of code, within which two calls are taken to be in one function


class _Site(NamedTuple):
    expected: Expectation | None
    call: ApiCall
    popped: int


class Conventions:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._sites: dict[int, _Site] = {}  # by return address

    def note(self, call: Call, return_address: int, popped: int) -> None:
        """Called as a function returns that has taken so many bytes off the stack."""
        if return_address in self._sites or len(self._sites) == _MOST_SITES:
            return
        before = self._just_before(return_address)
        pops = [popped, *(self._sites[each].popped for each in before)]
        expected = expectation(
            self._process.read, return_address, call.stack_pointer + popped, pops
        )
        if expected:
            for each in before[: expected.calls - 1]:
                self._sites[each] = self._sites[each]._replace(expected=Expectation("cdecl"))
        caller = None
        if expected and expected.convention == "cdecl" and len(self._wrong()) < _MOST_NAMED:
            caller = own_caller(call.stack())
        self._sites[return_address] = _Site(expected, ApiCall(call.function, caller), popped)

    def result(self, has_failed: bool) -> WrongConvention | None:
        """Sound code can look wrong at one call, so it takes more than that."""
        wrong = self._wrong()
        certain = [site for site in wrong if site.expected and site.expected.is_certain]
        right = sum(site.expected == Expectation("stdcall") for site in self._sites.values())
        is_pattern = len(wrong) > max(right, 1)
        is_last = has_failed and any(site in wrong for site in list(self._sites.values())[-1:])
        if not (is_pattern or is_last or (certain and has_failed)):
            return None
        placed = [site for site in wrong if site.call.caller] or wrong
        first = placed[0] if is_pattern else (certain or wrong)[-1]
        functions = tuple(dict.fromkeys(site.call.function for site in wrong))
        is_sure = is_pattern or bool(certain)
        return WrongConvention(self._process.pid, first.call, first.popped, functions, is_sure)

    def _just_before(self, address: int) -> list[int]:
        """The calls that led up to this one in a straight line, the latest first."""
        found = []
        for earlier in reversed(self._sites):
            if not 0 < address - earlier < _NEARBY:
                break
            found.append(address := earlier)
        return found

    def _wrong(self) -> list[_Site]:
        sites = self._sites.values()
        return [site for site in sites if site.expected and site.expected.convention == "cdecl"]
