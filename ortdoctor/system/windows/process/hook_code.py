"""The machine code that stands in for a watched function. Each line has its bytes and meaning.

It calls the real function, and stops for the debugger before and after, as the function's row says.
"""

from __future__ import annotations

import struct

X86_64 = """
4881ec88000000   |   sub rsp, 0x88
4c89542450       |   mov [rsp+0x50], r10               # the function's row
48894c2460       |   mov [rsp+0x60], rcx
4889542468       |   mov [rsp+0x68], rdx
4c89442470       |   mov [rsp+0x70], r8
4c894c2478       |   mov [rsp+0x78], r9
498b4218         |   mov rax, [r10+0x18]               # RtlAddFunctionTable, the first time
4885c0           |   test rax, rax
741a             |   je copy_arguments
4c8d05d0ffffff   |   lea r8, [rip-0x30]
498d8800020000   |   lea rcx, [r8+0x200]               # this code's unwind entry
ba01000000       |   mov edx, 1
ffd0             |   call rax
4c8b542450       |   mov r10, [rsp+0x50]
                 | copy_arguments:
b906000000       |   mov ecx, 6                        # no function has more than ten arguments
                 | next_argument:
488b84cca8000000 |   mov rax, [rsp+rcx*8+0xa8]
488944cc18       |   mov [rsp+rcx*8+0x18], rax
e2f1             |   loop next_argument
c644245800       |   mov byte ptr [rsp+0x58], 0        # whether it stopped on the way in
41f6420801       |   test byte ptr [r10+8], 1          # ALWAYS
751f             |   jne entered
41f6420804       |   test byte ptr [r10+8], 4          # IF_AWAITED
7416             |   je not_awaited
4d8b5a10         |   mov r11, [r10+0x10]
                 | next_awaited:
498b0b           |   mov rcx, [r11]
e30d             |   jrcxz not_awaited
4983c308         |   add r11, 8
483b4c2460       |   cmp rcx, [rsp+0x60]
75f0             |   jne next_awaited
eb02             |   jmp entered
                 | not_awaited:
eb06             |   jmp forward
                 | entered:
c644245801       |   mov byte ptr [rsp+0x58], 1
cc               |   int3
                 | forward:
488b4c2460       |   mov rcx, [rsp+0x60]
488b542468       |   mov rdx, [rsp+0x68]
4c8b442470       |   mov r8, [rsp+0x70]
4c8b4c2478       |   mov r9, [rsp+0x78]
41ff12           |   call [r10]
4c8b542450       |   mov r10, [rsp+0x50]
41f6420808       |   test byte ptr [r10+8], 8          # ATTACHED
7433             |   je done
807c245800       |   cmp byte ptr [rsp+0x58], 0
752b             |   jne returned
4885c0           |   test rax, rax
7407             |   je succeeded
41f6420802       |   test byte ptr [r10+8], 2          # ON_FAILURE
751f             |   jne returned
                 | succeeded:
41f6420804       |   test byte ptr [r10+8], 4
7416             |   je not_awaited_2
4d8b5a10         |   mov r11, [r10+0x10]
                 | next_awaited_2:
498b0b           |   mov rcx, [r11]
e30d             |   jrcxz not_awaited_2
4983c308         |   add r11, 8
483b4c2460       |   cmp rcx, [rsp+0x60]
75f0             |   jne next_awaited_2
eb02             |   jmp returned
                 | not_awaited_2:
eb01             |   jmp done
                 | returned:
cc               |   int3
                 | done:
4881c488000000   |   add rsp, 0x88
c3               |   ret
"""
X86 = """
55               |   push ebp
89e5             |   mov ebp, esp
50               |   push eax                          # the function's row
6a00             |   push 0                            # whether it stopped on the way in
b90a000000       |   mov ecx, 0xa                      # no function has more than ten arguments
                 | next_argument:
ff748d04         |   push dword ptr [ebp+ecx*4+4]
e2fa             |   loop next_argument
f6400801         |   test byte ptr [eax+8], 1          # ALWAYS
751c             |   jne entered
8b55fc           |   mov edx, [ebp-4]
f6420804         |   test byte ptr [edx+8], 4          # IF_AWAITED
7411             |   je not_awaited
8b5210           |   mov edx, [edx+0x10]
                 | next_awaited:
8b0a             |   mov ecx, [edx]
e30a             |   jecxz not_awaited
83c204           |   add edx, 4
3b4d08           |   cmp ecx, [ebp+8]
75f4             |   jne next_awaited
eb02             |   jmp entered
                 | not_awaited:
eb05             |   jmp forward
                 | entered:
c645f801         |   mov byte ptr [ebp-8], 1
cc               |   int3
                 | forward:
ff10             |   call [eax]
8b55fc           |   mov edx, [ebp-4]
f6420808         |   test byte ptr [edx+8], 8          # ATTACHED
742d             |   je done
807df800         |   cmp byte ptr [ebp-8], 0
7526             |   jne returned
85c0             |   test eax, eax
7406             |   je succeeded
f6420802         |   test byte ptr [edx+8], 2          # ON_FAILURE
751c             |   jne returned
                 | succeeded:
8b55fc           |   mov edx, [ebp-4]
f6420804         |   test byte ptr [edx+8], 4
7411             |   je not_awaited_2
8b5210           |   mov edx, [edx+0x10]
                 | next_awaited_2:
8b0a             |   mov ecx, [edx]
e30a             |   jecxz not_awaited_2
83c204           |   add edx, 4
3b4d08           |   cmp ecx, [ebp+8]
75f4             |   jne next_awaited_2
eb02             |   jmp returned
                 | not_awaited_2:
eb01             |   jmp done
                 | returned:
cc               |   int3
                 | done:
8d4c2430         |   lea ecx, [esp+0x30]               # how many bytes the function popped
29e9             |   sub ecx, ebp
c9               |   leave
8b1424           |   mov edx, [esp]                    # pop as many of the caller's
01cc             |   add esp, ecx
891424           |   mov [esp], edx
c3               |   ret
"""
# A row: the real function, when to stop, the awaited first arguments, and RtlAddFunctionTable.
ROW = struct.Struct("<QB7xQQ")
ATTACHED = 8  # the other bits of when to stop are those of `Stops`
UNWIND_ENTRY_AT = 0x200
FRAME_SIZE = 0x88  # on x86-64
_UNWIND_INFO = bytes.fromhex("01070200 07011100")  # a prolog of 7 bytes takes FRAME_SIZE of stack


def machine_code(bits: int) -> bytes:
    return b"".join(code for code, _ in _lines(bits))


def offsets_after(bits: int, instruction: str) -> list[int]:
    """Where each instruction that starts with these words ends."""
    offsets, offset = [], 0
    for code, meaning in _lines(bits):
        offset += len(code)
        if meaning.startswith(instruction):
            offsets.append(offset)
    return offsets


def unwind_entry() -> bytes:
    """With it, Windows can carry an exception from the real function to the caller's handler."""
    return struct.pack("<III", 0, len(machine_code(64)), UNWIND_ENTRY_AT + 12) + _UNWIND_INFO


def thunk(bits: int, address: int, row: int, common: int) -> bytes:
    """Code for that address, which names a row and goes on to the common code."""
    load = b"\xb8" + struct.pack("<I", row) if bits == 32 else b"\x49\xba" + struct.pack("<Q", row)
    return load + b"\xe9" + struct.pack("<i", common - address - len(load) - 5)


def _lines(bits: int) -> list[tuple[bytes, str]]:
    lines = (line.partition("|") for line in (X86 if bits == 32 else X86_64).splitlines())
    return [(bytes.fromhex(code), meaning.strip()) for code, _, meaning in lines]
