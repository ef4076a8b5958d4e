"""Questions and phrases about a program's calls to the C API."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.facts.snapshot.calls import ApiCall
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

_ABORTS = ("SIGABRT", "STATUS_STACK_BUFFER_OVERRUN")
_NULL_PAGE = 4096


def call_text(snapshot: Snapshot, call: ApiCall) -> str:
    """Such as "Run on model.onnx, in main at app.cpp:12"."""
    text = call.function + (f" on {shortened(snapshot, call.model)}" if call.model else "")
    caller = call.caller
    if caller is None:
        return text
    if caller.source:
        return f"{text}, in {caller.symbol or 'a function'} at {base_name(caller.source)}"
    module = base_name(caller.module or "?")
    if caller.symbol:
        return f"{text}, in {caller.symbol} ({module})"
    return f"{text}, in {module}+{caller.offset or 0:#x}"


def is_null_access(program: ProgramFacts, pid: int) -> bool:
    crash = program.process(pid).crash
    return bool(crash and crash.fault_address is not None and crash.fault_address < _NULL_PAGE)


def error_behind_crash(program: ProgramFacts, pid: int) -> int | None:
    """The index of ORT's last error, if the process then aborted or used the null that it left."""
    process = program.process(pid)
    if not (process.calls_watched and process.crash):
        return None
    was_null = any(each.pid == pid and each.kind == "null-object" for each in program.misuses)
    if not (process.crash.signal in _ABORTS or was_null or is_null_access(program, pid)):
        return None
    errors = enumerate(program.errors)
    return next((index for index, error in errors if error.pid == pid and error.fatal), None)
