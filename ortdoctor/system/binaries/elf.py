"""What an ELF file asks of the loader, and, on demand, its symbols and sections.

None of these functions raises: a file that cannot be read has no symbols and no sections.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from os import fstat
from typing import BinaryIO, NamedTuple, TypeVar

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.binaries.elf_image import DamagedElf, ElfImage
from ortdoctor.system.binaries.elf_symbols import Symbol, SymbolTable

__all__ = [
    "Section",
    "Symbol",
    "exported_symbols",
    "find_section",
    "has_export",
    "imported_symbols",
    "read_elf",
]

_MACHINES = {"EM_X86_64": "x86-64", "EM_386": "x86"}
_DF_1_NODEFLIB = 0x800
_DF_1_PIE = 0x8000000
_VER_FLG_WEAK = 2
_PF_X = 1

T = TypeVar("T")


class Section(NamedTuple):
    offset: int
    size: int


def read_elf(stream: BinaryIO, path: str, size: int) -> Binary:
    """If the file is damaged, whatever could be read before the damage is kept."""
    binary = Binary(path, "elf", size)
    try:
        image = ElfImage(stream, size)
        binary = replace(binary, bits=image.bits, machine=_machine(image))
        if image.header.e_type not in ("ET_DYN", "ET_EXEC"):
            raise DamagedElf("an object file or a core dump, not a library")
        binary = replace(binary, damage=_missing_segments(image))
        return _with_dynamic_section(binary, image)
    except DamagedElf as damage:
        return replace(binary, damage=binary.damage or str(damage))


def _machine(image: ElfImage) -> str:
    machine = image.header.e_machine
    if isinstance(machine, int):
        return f"machine {machine}"
    return _MACHINES.get(machine, str(machine).removeprefix("EM_").lower())


def _missing_segments(image: ElfImage) -> str | None:
    """What follows the last segment (section headers, debug data) is never loaded."""
    loads = image.segments("PT_LOAD")
    if not loads:
        return "it has no loadable segment"
    end = max((load.p_offset + load.p_filesz for load in loads if load.p_filesz), default=0)
    if end > image.size:
        return f"cut short: {image.size} bytes of at least {end}"
    if image.header.e_type == "ET_DYN" and not any(
        segment.p_filesz for segment in image.segments("PT_DYNAMIC")
    ):
        return "it has no dynamic section"
    return None


def _with_dynamic_section(binary: Binary, image: ElfImage) -> Binary:
    def text(tag: str) -> str | None:
        index = image.tag(tag)
        return None if index is None else image.string(index)

    def folders(tag: str) -> tuple[str, ...]:
        value = text(tag)
        return () if value is None else tuple(value.split(":"))

    versions: dict[str, list[str]] = {}
    for library, version, record in image.versions_needed():
        if not record.vna_flags & _VER_FLG_WEAK:
            versions.setdefault(library, []).append(version)
    flags = image.tag("DT_FLAGS_1") or 0
    interpreters = [entry for entry in image.segments("PT_INTERP") if entry.p_filesz]
    # Linkers older than the PIE flag are told by DT_DEBUG, which only programs have.
    is_old_pie = bool(interpreters) and image.tag("DT_DEBUG") is not None
    is_pie = bool(flags & _DF_1_PIE) or is_old_pie
    if stacks := image.segments("PT_GNU_STACK"):
        executable_stack = bool(stacks[-1].p_flags & _PF_X)
    else:  # the file gets the machine's default, which on x86 is executable
        executable_stack = binary.machine in ("x86", "x86-64")
    return replace(
        binary,
        soname=text("DT_SONAME"),
        needed=tuple(image.string(index) for index in image.tags("DT_NEEDED")),
        interpreter=image.string_at(interpreters[0].p_offset) if interpreters else None,
        is_program=image.header.e_type == "ET_EXEC" or is_pie,
        rpath=folders("DT_RPATH"),
        runpath=folders("DT_RUNPATH"),
        no_default_folders=bool(flags & _DF_1_NODEFLIB),
        executable_stack=executable_stack,
        versions_needed={library: tuple(names) for library, names in versions.items()},
        versions_defined=tuple(name for name, _ in image.versions_defined()),
    )


def imported_symbols(host_path: str) -> tuple[Symbol, ...]:
    return _ask(host_path, lambda image: SymbolTable(image).symbols(defined=False), ())


def exported_symbols(host_path: str) -> tuple[Symbol, ...]:
    return _ask(host_path, lambda image: SymbolTable(image).symbols(defined=True), ())


def has_export(host_path: str, name: str) -> bool:
    """Asks the hash table, so it costs the same for any size of file."""
    return _ask(host_path, lambda image: SymbolTable(image).defines(name), False)


def find_section(host_path: str, name: str) -> Section | None:
    """None too where the section headers are stripped or cut off."""

    def find(image: ElfImage) -> Section | None:
        header = image.header
        sections = list(image.records(image.layouts.Elf_Shdr, header.e_shoff, header.e_shnum))
        if header.e_shstrndx >= len(sections):
            return None
        names = sections[header.e_shstrndx].sh_offset
        for section in sections:
            if section.sh_type != "SHT_NOBITS" and image.string_at(names + section.sh_name) == name:
                return Section(section.sh_offset, section.sh_size)
        return None

    return _ask(host_path, find, None)


def _ask(host_path: str, question: Callable[[ElfImage], T], otherwise: T) -> T:
    try:
        with open_regular(host_path) as stream:
            return question(ElfImage(stream, fstat(stream.fileno()).st_size))
    except (OSError, DamagedElf):
        return otherwise
