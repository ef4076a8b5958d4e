"""The function, file and line of an address in an ELF file, from its symbols and its DWARF."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ortdoctor.system.binaries import open_regular
from ortdoctor.system.binaries.demangle import readable_name
from ortdoctor.system.binaries.function_symbols import function_at

_MOST_DWARF = 128 << 20  # pyelftools reads every debug section into memory
_CODE = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine", "DW_TAG_lexical_block")
_SCOPES = ("DW_TAG_namespace", "DW_TAG_structure_type", "DW_TAG_class_type")


class SourceLine(NamedTuple):
    function: str | None
    file: str | None = None
    line: int | None = None


@lru_cache(maxsize=512)
def source_lines(path: str, address: int) -> tuple[SourceLine, ...]:
    """The innermost function first, and then those into which it was inlined. It never raises.

    `address` is what addr2line takes. For a return address, pass one less.
    """
    with suppress(Exception):  # pyelftools raises errors of every kind on a damaged file
        if lines := tuple(_from_dwarf(path, address)):
            return lines
    name = function_at(path, address)
    return (SourceLine(readable_name(name)),) if name else ()


@lru_cache(maxsize=4)
def _dwarf(path: str) -> Any:
    from elftools.elf.elffile import ELFFile

    with open_regular(path) as stream:
        file: Any = ELFFile(stream)
        sizes = [s.data_size for s in file.iter_sections() if s.name.startswith(".debug_")]
        if not sizes or sum(sizes) > _MOST_DWARF:
            return None
        return file.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)


def _from_dwarf(path: str, address: int) -> Iterator[SourceLine]:
    dwarf = _dwarf(path)
    units = dwarf.iter_CUs() if dwarf else ()
    unit = next((each for each in units if _covers(each.get_top_DIE(), address)), None)
    if unit is None:
        return
    program = dwarf.line_program_for_CU(unit)
    file, line = _row(program, address)
    for entry in reversed(_functions(unit.get_top_DIE(), address)):
        yield SourceLine(_name(entry), _file_name(program, file), line or None)
        file, line = _value(entry, "DW_AT_call_file"), _value(entry, "DW_AT_call_line")


def _value(entry: Any, name: str) -> Any:
    return entry.attributes[name].value if name in entry.attributes else None


def _covers(entry: Any, address: int) -> bool:
    if "DW_AT_high_pc" in entry.attributes:
        low, high = _value(entry, "DW_AT_low_pc"), entry.attributes["DW_AT_high_pc"]
        end = high.value if high.form.startswith("DW_FORM_addr") else low + high.value
        return bool(low and low <= address < end)
    if "DW_AT_ranges" not in entry.attributes:
        return False
    base = _value(entry.cu.get_top_DIE(), "DW_AT_low_pc") or 0
    lists = entry.dwarfinfo.range_lists()
    for span in lists.get_range_list_at_offset(_value(entry, "DW_AT_ranges"), entry.cu):
        if hasattr(span, "base_address"):
            base = span.base_address
        elif span.begin_offset <= address - (0 if span.is_absolute else base) < span.end_offset:
            return True
    return False


def _functions(parent: Any, address: int) -> list[Any]:
    """The functions that hold the address, the outermost first."""
    scopes = []
    for child in parent.iter_children():
        if child.tag in _CODE and _covers(child, address):
            own = [] if child.tag == "DW_TAG_lexical_block" else [child]
            return own + _functions(child, address)
        if child.tag in (*_SCOPES, *_CODE):
            scopes.append(child)
    # GCC defines functions at the top of a unit, but a lambda inside its function. LLVM defines
    # each inside its scope.
    return next(filter(None, (_functions(scope, address) for scope in scopes)), [])


def _name(entry: Any) -> str | None:
    for _ in range(4):
        if name := _value(entry, "DW_AT_name"):
            return str(name.decode(errors="replace"))
        links = [x for x in ("DW_AT_abstract_origin", "DW_AT_specification") if _value(entry, x)]
        if not links:
            break
        entry = entry.get_DIE_from_attribute(links[0])
    return None


def _row(program: Any, address: int) -> tuple[int | None, int | None]:
    last = None
    for state in (entry.state for entry in program.get_entries() if entry.state):
        if last and last.address <= address < state.address:
            return last.file, last.line
        last = None if state.end_sequence else state
    return None, None


def _file_name(program: Any, number: int | None) -> str | None:
    if number is None:
        return None
    first = 0 if program["version"] >= 5 else 1
    entry = program["file_entry"][number - first]
    index = entry.dir_index - first
    folder = program["include_directory"][index] if index >= 0 else b""
    return str(posixpath.join(folder, entry.name).decode(errors="replace"))
