"""Functions that an application's own ELF files import, and that nothing loaded with them defines.

No probe loads those files, so only this comparison can show it.
"""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.collect.native.preloads import C_LIBRARY
from ortdoctor.collect.native.start import Start
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.native import UndefinedImports
from ortdoctor.system.binaries.elf import Symbol, exported_symbols, imported_symbols
from ortdoctor.system.files import Files
from ortdoctor.system.loader.links import failed

# These libraries give each addition a new version, which the model of the loader has checked.
_STRICTLY_VERSIONED = ("GLIBC_2", "GLIBCXX_", "CXXABI_", "GCC_")
_OWN_SEARCH = ("RPATH", "RUNPATH", "LD_LIBRARY_PATH")
_MOST_KEPT = 5


def undefined_imports(files: Files, begun: Start) -> Iterator[UndefinedImports]:
    if begun.user is None or not begun.closures:
        return
    closure = begun.closures[0]
    if any(link.chosen is None or failed(link, closure) for link in closure.links):
        return  # what it lacks may be in that library
    glibc = _shipped_glibc(closure)
    for path in dict.fromkeys((*glibc, closure.root, begun.user)):
        if files.binary(path).format != "elf":
            continue
        imports = imported_symbols(files.host_path(path))
        wanted = [each for each in imports if _must_resolve(each, files.binary(path).is_program)]
        if lacking := _undefined(files, wanted, closure):
            chosen = {link.name: link.chosen.path for link in closure.links if link.chosen}
            names = tuple(each.name for each in lacking[:_MOST_KEPT])
            yield UndefinedImports(path, names, chosen.get(lacking[0].library or ""), path in glibc)
            return


def _shipped_glibc(closure: Closure) -> list[str]:
    """Whoever copies all that `ldd` lists gets these, which fit only their own interpreter."""
    places = (link.chosen for link in closure.links if C_LIBRARY.fullmatch(link.name))
    return [each.path for each in places if each and each.rule in _OWN_SEARCH]


def _must_resolve(symbol: Symbol, is_program: bool) -> bool:
    """A library may leave a symbol to its host, unless it says which library has it."""
    if symbol.weak or (symbol.version or "").startswith(_STRICTLY_VERSIONED):
        return False
    return is_program or symbol.library is not None


def _undefined(files: Files, wanted: list[Symbol], closure: Closure) -> list[Symbol]:
    loaded = (link.chosen.path for link in closure.links if link.chosen)
    # An application's own libraries come before the system's, and mostly settle everything.
    for path in dict.fromkeys((*sorted(loaded, key=_is_in_system), closure.root)):
        if not wanted:
            break
        defined = {each.name for each in exported_symbols(files.host_path(path))}
        wanted = [each for each in wanted if each.name not in defined]
    return wanted


def _is_in_system(path: str) -> bool:
    return path.startswith(("/lib", "/usr/lib"))
