"""The hooks' machine code for x86-64. Each line has its bytes, and then what they mean."""

from __future__ import annotations

import re
import struct

from ortdoctor.system.linux.process.hooks.machine import Machine

# It stops for the tracer, which finds the reason in r8. The tracer's answer is left there.
_STOP = """
                | stop:
68ffffbfff      |   push -0x400001
50              |   push rax
b80e000000      |   mov eax, 14
bf02000000      |   mov edi, 2
488d742408      |   lea rsi, [rsp+8]
4889e2          |   mov rdx, rsp
41ba08000000    |   mov r10d, 8
0f05            |   syscall                     # sigprocmask: block all but SIGURG
b8ba000000      |   mov eax, 186
0f05            |   syscall                     # gettid
89c6            |   mov esi, eax
b827000000      |   mov eax, 39
0f05            |   syscall                     # getpid
89c7            |   mov edi, eax
ba17000000      |   mov edx, 23
41b96474726f    |   mov r9d, 0x6f727464
b8ea000000      |   mov eax, 234
0f05            |   syscall                     # tgkill: the tracer sees this, and answers in rax
4531c9          |   xor r9d, r9d
4989c0          |   mov r8, rax
b80e000000      |   mov eax, 14
bf02000000      |   mov edi, 2
4889e6          |   mov rsi, rsp
31d2            |   xor edx, edx
0f05            |   syscall                     # sigprocmask: as it was
4883c410        |   add rsp, 16
c3              |   ret
"""
# It takes the place of the empty function that the loader calls for a debugger's sake.
LOADER_HOOK = f"""
4c8d0500000000  |   lea r8, [rip+0]             # _r_debug, once its distance is filled in
4183781801      |   cmp dword ptr [r8+24], 1
742e            |   je done                     # RT_ADD: the libraries are not there yet
                | again:
e82a000000      |   call stop
4983f801        |   cmp r8, 1
7e23            |   jle done
4c89c7          |   mov rdi, r8                 # the tracer wants memory at this address
be00500000      |   mov esi, 0x5000
ba05000000      |   mov edx, 5
41ba22000000    |   mov r10d, 0x22
4983c8ff        |   or r8, -1
b809000000      |   mov eax, 9
0f05            |   syscall                     # mmap: private, to read and execute
4989c0          |   mov r8, rax
ebd2            |   jmp again
                | done:
c3              |   ret
{_STOP}"""
# It calls the function whose row is in r11, and stops before and after as that row says.
CALL_HOOK = f"""
55              |   push rbp
4889e5          |   mov rbp, rsp
4153            |   push r11                    # the function's row
4151            |   push r9
4150            |   push r8
51              |   push rcx
52              |   push rdx
56              |   push rsi
57              |   push rdi
6a00            |   push 0                      # its result
6a00            |   push 0                      # whether it stopped on the way in
6a00            |   push 0
e880000000      |   call wanted
742b            |   jz forward
c645b801        |   mov byte ptr [rbp-72], 1
41b801000000    |   mov r8d, 1
e899000000      |   call stop
488b7dc8        |   mov rdi, [rbp-56]
488b75d0        |   mov rsi, [rbp-48]
488b55d8        |   mov rdx, [rbp-40]
488b4de0        |   mov rcx, [rbp-32]
4c8b45e8        |   mov r8, [rbp-24]
4c8b4df0        |   mov r9, [rbp-16]
4c8b5df8        |   mov r11, [rbp-8]
                | forward:
ff7538          |   push [rbp+56]               # no function has more than twelve arguments
ff7530          |   push [rbp+48]
ff7528          |   push [rbp+40]
ff7520          |   push [rbp+32]
ff7518          |   push [rbp+24]
ff7510          |   push [rbp+16]
41ff5310        |   call [r11+16]
488945c0        |   mov [rbp-64], rax
4c8b5df8        |   mov r11, [rbp-8]
807db800        |   cmp byte ptr [rbp-72], 0
751e            |   jne report
4885c0          |   test rax, rax
7407            |   jz succeeded
41f6431802      |   test byte ptr [r11+24], 2
7512            |   jnz report                  # ON_FAILURE
                | succeeded:
41f6431804      |   test byte ptr [r11+24], 4
7416            |   jz done
488b7dc8        |   mov rdi, [rbp-56]
e821000000      |   call awaited
740b            |   jz done
                | report:
41b802000000    |   mov r8d, 2
e830000000      |   call stop
                | done:
488b45c0        |   mov rax, [rbp-64]
c9              |   leave
c3              |   ret
                | wanted:
41f6431801      |   test byte ptr [r11+24], 1
7522            |   jnz answer                  # ALWAYS
41f6431804      |   test byte ptr [r11+24], 4
741b            |   jz answer
                | awaited:
4c8d154afeffff  |   lea r10, [rip+start-0x108]  # IF_AWAITED: the list lies before this code
                | next:
4983c208        |   add r10, 8
498b02          |   mov rax, [r10]
4885c0          |   test rax, rax
7408            |   jz answer
4839f8          |   cmp rax, rdi
75ef            |   jne next
4885c0          |   test rax, rax
                | answer:
c3              |   ret
{_STOP}"""

_ROW = bytes.fromhex("4c8d1df9ffffff")  # lea r11, [the start of this instruction]
_JUMP_SIZE = 5
_ENDBR = rb"\xf3\x0f\x1e\xfa"
# Each of these fills at least four bytes.
_PADDING = (
    rb"(?:(?:\x90|\x66\x90|\x0f\x1f\x00)?\x66*\x2e?\x0f\x1f[\x40\x44\x80\x84]|\x90{4}|\xcc{4})"
)
_EMPTY_FUNCTION = re.compile(_ENDBR + rb"\xc3|\xf3?\xc3" + _PADDING)
_RELATIVE_LOAD = re.compile(rb"[\x48\x4c][\x8d\x8b][\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....)", re.S)
# The instructions with which compilers begin a function, and which work at any address.
_MOVABLE = re.compile(
    b"|".join(
        (
            _ENDBR,
            rb"\x41?[\x50-\x57]",  # push
            rb"[\x40-\x4f]?[\x89\x8b\x31\x85\x63][\xc0-\xff]",  # mov, xor or test of registers
            rb"\x48\x83\xec.|\x48\x81\xec....",  # sub rsp
            rb"\x41?[\xb8-\xbf]....",  # mov of a number
            rb"\x66\x0f\xef[\xc0-\xff]|\x0f\x57[\xc0-\xff]",  # pxor, xorps
        )
    ),
    re.S,
)


def assembled(listing: str) -> bytes:
    return bytes.fromhex("".join(line.partition("|")[0] for line in listing.splitlines()))


def _distance(after: int, target: int) -> bytes:
    """Raises struct.error for a target that is out of reach."""
    return struct.pack("<i", target - after)


def _jump(at: int, target: int) -> bytes:
    return b"\xe9" + _distance(at + _JUMP_SIZE, target)


def _loader_hook(at: int, debug_record: int) -> bytes:
    code = assembled(LOADER_HOOK)
    return code[:3] + _distance(at + 7, debug_record) + code[7:]


def _row(at: int, hook: int) -> bytes:
    return _ROW + _jump(at + len(_ROW), hook)


def _moved_start(code: bytes, source: int, destination: int) -> bytes | None:
    moved = b""
    while len(moved) < _JUMP_SIZE:
        if found := _RELATIVE_LOAD.match(code, len(moved)):
            target = source + found.end() + struct.unpack("<i", found[1])[0]
            moved += found[0][:3] + _distance(destination + found.end(), target)
        elif found := _MOVABLE.match(code, len(moved)):
            moved += found[0]
        else:
            return None
    return moved + _jump(destination + len(moved), source + len(moved))


def _constant_returned(code: bytes, at: int) -> int | None:
    if found := re.search(rb"\x48\x8d\x05(....)\x5d?\xc3", code, re.S):  # lea rax
        return int(at + found.end(1) + struct.unpack("<i", found[1])[0])
    found = re.search(rb"\xb8(....)\x5d?\xc3", code, re.S)  # mov eax, at a fixed address
    return int.from_bytes(found[1], "little") if found else None


MACHINE = Machine(
    register_count=27,
    frame_word=4,
    mark_word=8,
    reason_word=9,
    answer_word=10,
    system_call_word=15,
    tgkill=234,
    frame_register=6,
    argument_registers=6,
    reach=(1 << 31) - (256 << 20),
    plain_return=b"\xc3",
    call_hook=assembled(CALL_HOOK),
    loader_hook=_loader_hook,
    jump=_jump,
    row=_row,
    is_empty_function=lambda code: bool(_EMPTY_FUNCTION.match(code)),
    moved_start=_moved_start,
    constant_returned=_constant_returned,
)
