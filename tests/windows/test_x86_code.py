"""The hooks' machine code, and the reading of a 32-bit caller's."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.tools import run, tool
from ortdoctor.system.binaries.x86_calls import Expectation, expectation
from ortdoctor.system.windows.process import hook_code

CODE, STACK, CALLER = 0x1000, 0x2000, 0x3000
STDCALL, CDECL = Expectation("stdcall"), Expectation("cdecl")


def assembled(folder, bits, text):
    run(tool("as"), f"--{bits}", "-o", folder / "a.o", stdin=f".intel_syntax noprefix\n{text}\n")
    run(tool("objcopy"), "-O", "binary", "-j", ".text", folder / "a.o", folder / "a.bin")
    return (folder / "a.bin").read_bytes()


def reader(before, after, return_slot):
    memory = bytearray(0x4000)
    memory[CODE - len(before) : CODE + len(after)] = before + after
    memory[CALLER - 5] = 0xE8
    struct.pack_into("<I", memory, STACK + return_slot, CALLER)
    return lambda address, size: bytes(memory[address : address + size]) if address > 0 else b""


@pytest.mark.parametrize(("bits", "listing"), [(64, hook_code.X86_64), (32, hook_code.X86)])
def test_the_bytes_are_what_their_listing_says(tmp_path, bits, listing):
    text = "\n".join(line.partition("|")[2] for line in listing.splitlines())
    assert assembled(tmp_path, bits, text) == hook_code.machine_code(bits)


@pytest.mark.parametrize(
    ("before", "after", "return_slot", "expected"),
    [
        ("push 1; push eax", "add esp, 8; push 2", 100, CDECL),
        ("push 1; push eax", "test eax, eax; jne .+9; push 2; call eax", 100, STDCALL),
        ("push 1; push eax", "mov [esi+4], eax; call ebx", 100, STDCALL),
        ("push 1; push eax", "add esp, 20; push 2", 100, Expectation("cdecl", calls=2)),
        # The same code ends a function that has 8 bytes of locals, and one that has none.
        ("push 1; push eax", "add esp, 8; pop esi; ret", 12, STDCALL),
        ("push 1; push eax", "add esp, 8; pop esi; ret", 4, Expectation("cdecl", True)),
        ("mov [esp+4], ebx; mov [esp], eax", "sub esp, 8; mov [esp], eax; call ebx", 100, STDCALL),
        ("mov [esp+4], ebx; mov [esp], eax", "mov [esp], eax; call ebx", 100, CDECL),
        # As libffi and Go do, so that either convention works.
        ("mov [esp+4], ebx; mov [esp], eax", "mov esp, ebp; call ebx", 100, None),
        ("mov [esp+4], ebx; mov [esp], eax", "lea esp, [ebp-12]; pop ebx; ret", 100, None),
    ],
)
def test_what_a_caller_expects(tmp_path, before, after, return_slot, expected):
    code = [assembled(tmp_path, 32, text) for text in (f"{before}; call edx", after)]
    assert expectation(reader(*code, return_slot), CODE, STACK, [8, 12]) == expected


@given(st.binary(max_size=60))
def test_any_bytes_can_be_read(after):
    found = expectation(reader(b"", after, 0), CODE, STACK, [4])
    assert found is None or found.convention in ("stdcall", "cdecl")
