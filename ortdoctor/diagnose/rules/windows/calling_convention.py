"""A 32-bit program that calls the C API with the wrong calling convention."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.program_failures import program_failures
from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import frame_text
from ortdoctor.diagnose.rules.program.queries import death
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

WRONG_CALLING_CONVENTION = Code(
    "wrong-calling-convention",
    Layer.LINKING,
    "a 32-bit program calls ORT's functions as __cdecl, and they are __stdcall",
    """
    On 32-bit Windows, each function of ORT's C API takes its own arguments off the stack. A caller
    that declares it as __cdecl takes them off again. From then on it reads the wrong local
    variables and returns to the wrong place, so the crash can come much later, and anywhere. A
    64-bit build has only one convention, which is why the same source works there.

    The mistake is in the binding's declarations: `extern "C"` in Rust, `CallingConvention.Cdecl`
    in C#, `cdecl` in Delphi, or function pointers in C that lack `ORT_API_CALL`.

    The doctor reads the program's code just after each call. It is a warning while the program
    survives.
    """,
)


@rule()
def wrong_calling_convention(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if program is None:
        return
    for wrong in program.wrong_conventions:
        process, caller = program.process(wrong.pid), wrong.call.caller
        module = (caller and caller.module) or process.executable
        place = f" at {frame_text(caller)}" if caller else ""
        evidence = [
            f"{wrong.call.function} takes {wrong.popped} bytes of arguments off the stack, and the "
            f"code{place} expects them to be still there"
        ]
        if others := [name for name in wrong.functions if name != wrong.call.function]:
            evidence.append(f"the same goes for {listed(others, most=3)}")
        if process.crash:
            evidence.append(f"the program then dies with {death(process.crash)}")
        has_failed = bool(process.crash or process.exit_code)
        yield WRONG_CALLING_CONVENTION.finding(
            f"{base_name(module or program.name)} calls ORT as __cdecl, but on 32-bit Windows its "
            "functions are __stdcall",
            confidence="observed" if wrong.is_sure else "suspected",
            about=[module],
            explains=[x.id for x in program_failures(program) if x.pid == wrong.pid and x.crash],
            evidence=evidence,
            fixes=[Fix('declare them as __stdcall (extern "system" in Rust), or build for x64')],
            severity="error" if has_failed else "warning",
            subject="program",
        )
