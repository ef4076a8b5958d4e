"""Finds the hole that a failed write leaves in a library."""

from __future__ import annotations

import os
from typing import BinaryIO

from ortdoctor.system.binaries import ELF_MAGIC, open_regular

# No linker leaves a page of zeros in any of these.
_ELF_SECTIONS = (".text", ".rela.dyn", ".rela.plt", ".dynsym", ".dynstr", ".eh_frame")
_PE_SECTIONS = (".text", ".pdata", ".reloc")
_PAGE = 4096
_MOST_BYTES = 256 << 20


def zeroed_section(host_path: str) -> str | None:
    """The name of a section of code or of the loader's tables that has a whole page of zeros."""
    from ortdoctor.system.binaries.elf import find_section
    from ortdoctor.system.binaries.pe import pe_section

    try:
        with open_regular(host_path) as stream:
            is_elf = stream.read(4) == ELF_MAGIC
            for name in _ELF_SECTIONS if is_elf else _PE_SECTIONS:
                place = find_section(host_path, name) if is_elf else pe_section(stream, name)
                if place and _has_empty_page(stream, place[0], place[1]):
                    return name
    except OSError:
        pass
    return None


def _has_empty_page(stream: BinaryIO, offset: int, size: int) -> bool:
    """The first and the last page are left out, since they may hold padding."""
    end = min(offset + min(size, _MOST_BYTES), os.fstat(stream.fileno()).st_size)
    first = offset // _PAGE + 1
    stream.seek(first * _PAGE)
    empty = bytes(_PAGE)
    return any(stream.read(_PAGE) == empty for _ in range(first, end // _PAGE - 1))
