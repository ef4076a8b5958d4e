"""Windows' exception and error codes, as in ntstatus.h and winerror.h.

Windows translates its error texts, so only the numbers can be matched.
"""

from __future__ import annotations

import re

DELAY_LOAD_FAILURE = 0xC06D007E

STATUS_NAMES = {
    0x40000015: "STATUS_FATAL_APP_EXIT",
    0x80000002: "STATUS_DATATYPE_MISALIGNMENT",
    0x80000003: "STATUS_BREAKPOINT",
    0xC0000005: "STATUS_ACCESS_VIOLATION",
    0xC0000006: "STATUS_IN_PAGE_ERROR",
    0xC0000008: "STATUS_INVALID_HANDLE",
    0xC0000017: "STATUS_NO_MEMORY",
    0xC000001D: "STATUS_ILLEGAL_INSTRUCTION",
    0xC0000022: "STATUS_ACCESS_DENIED",
    0xC000007B: "STATUS_INVALID_IMAGE_FORMAT",
    0xC000008C: "STATUS_ARRAY_BOUNDS_EXCEEDED",
    0xC000008E: "STATUS_FLOAT_DIVIDE_BY_ZERO",
    0xC0000090: "STATUS_FLOAT_INVALID_OPERATION",
    0xC0000091: "STATUS_FLOAT_OVERFLOW",
    0xC0000094: "STATUS_INTEGER_DIVIDE_BY_ZERO",
    0xC0000095: "STATUS_INTEGER_OVERFLOW",
    0xC0000096: "STATUS_PRIVILEGED_INSTRUCTION",
    0xC00000FD: "STATUS_STACK_OVERFLOW",
    0xC000012D: "STATUS_COMMITMENT_LIMIT",
    0xC000012F: "STATUS_INVALID_IMAGE_NOT_MZ",
    0xC0000135: "STATUS_DLL_NOT_FOUND",
    0xC0000138: "STATUS_ORDINAL_NOT_FOUND",
    0xC0000139: "STATUS_ENTRYPOINT_NOT_FOUND",
    0xC000013A: "STATUS_CONTROL_C_EXIT",
    0xC0000142: "STATUS_DLL_INIT_FAILED",
    0xC0000374: "STATUS_HEAP_CORRUPTION",
    0xC0000409: "STATUS_STACK_BUFFER_OVERRUN",  # any fail-fast, abort() among them
    0xC0000417: "STATUS_INVALID_CRUNTIME_PARAMETER",
    0xC000041D: "STATUS_FATAL_USER_CALLBACK_EXCEPTION",
    0xC0000420: "STATUS_ASSERTION_FAILURE",
    0xC0000602: "STATUS_FAIL_FAST_EXCEPTION",
    # These four come from Visual C++ and .NET, and have no official names.
    DELAY_LOAD_FAILURE: "DELAY_LOAD_MODULE_NOT_FOUND",
    0xC06D007F: "DELAY_LOAD_PROCEDURE_NOT_FOUND",
    0xE0434352: "UNHANDLED_CLR_EXCEPTION",
    0xE06D7363: "UNHANDLED_CPP_EXCEPTION",
}

# What the processor raises. Unlike a thrown exception, it is news even when something handles it.
FAULTS = frozenset(
    (0xC0000005, 0xC0000006, 0xC000001D, 0xC0000094, 0xC0000095, 0xC0000096, 0xC00000FD)
)

# CPython's own words for them, in Modules/_ctypes/callproc.c; they are never translated.
_CTYPES_WORDS = {
    "access violation": 0xC0000005,
    "integer divide by zero": 0xC0000094,
    "integer overflow": 0xC0000095,
    "privileged instruction": 0xC0000096,
    "stack overflow": 0xC00000FD,
}

HRESULT_MEANINGS = {
    0x80004002: "the interface is not supported",
    0x80004005: "unspecified failure",
    0x8007000E: "out of memory",
    0x80070057: "invalid argument",
    0x887A0002: "not found",
    0x887A0004: "unsupported",
    0x887A0005: "the device was removed",
    0x887A0006: "the device hung",
    0x887A0007: "the device was reset",
    0x887A0020: "internal error in the driver",
}


def status_name(code: int) -> str:
    return STATUS_NAMES.get(code, f"0x{code:08X}")


def is_crash_code(exit_code: int) -> bool:
    """Whether an exit code is Windows' and not the program's own, such as exit(-1)."""
    return exit_code in STATUS_NAMES or exit_code >> 24 == 0xC0


def code_in_ctypes_error(message: str) -> int | None:
    """The exception that ctypes caught in a call, if that is what this OSError says."""
    if number := re.match(r"\[WinError (-\d{9,10})\]", message):
        code = int(number[1]) & 0xFFFFFFFF
        return code if code in STATUS_NAMES else None
    words = _CTYPES_WORDS.items()
    return next((code for text, code in words if message.startswith(f"exception: {text}")), None)


def describe_hresult(code: int) -> str:
    meaning = HRESULT_MEANINGS.get(code)
    return f"0x{code:08X} ({meaning})" if meaning else f"0x{code:08X}"
