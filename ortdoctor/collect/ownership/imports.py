"""What must hold for an import: a file that this Python accepts, and symbols that resolve."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from ortdoctor.collect.host import working_folder
from ortdoctor.collect.ownership.owners import Claim
from ortdoctor.collect.ownership.touched import MODULE_SUFFIX, Touched
from ortdoctor.facts.snapshot.ownership import AbsentModule, UnresolvedSymbols
from ortdoctor.facts.snapshot.python import Distribution, PythonFacts
from ortdoctor.facts.snapshot.surroundings import Factor
from ortdoctor.system.binaries.elf import exported_symbols, imported_symbols
from ortdoctor.system.files import Files
from ortdoctor.system.loader.start import start_process

Claims = Mapping[str, Sequence[Claim]]

_NO_MODULE = re.compile(r"No module named '(\w+(?:\.\w+)+)'")
_NO_SYMBOL = re.compile(r"(/[^\s:]+): undefined symbol: (\w+)")
_SYMBOLS_KEPT = 5
_LAST_IMPORTS = 3


def absent_modules(
    files: Files, failure: str, touched: Touched, python: PythonFacts, claims: Claims
) -> Iterator[AbsentModule]:
    recorded = {touched.module_of(path) for path in claims if not files.is_file(path)}
    for name in dict.fromkeys(_NO_MODULE.findall(touched.text)):
        parent, _, last = name.rpartition(".")
        package = next(_modules_named(files, python.search_path, parent), None)
        if name in recorded or package is None or not files.is_dir(package):
            continue
        entries = (entry for entry in files.listdir(package) if entry.startswith(f"{last}."))
        others = tuple(os.path.join(package, e) for e in entries if not e.endswith(".pyi"))
        owner = _owner(claims, os.path.join(package, "__init__.py"))
        yield AbsentModule(failure, name, package, owner, others)


def unresolved_symbols(
    files: Files,
    failure: str,
    touched: Touched,
    program: str,
    environment: Mapping[str, str],
    claims: Claims,
) -> Iterator[UnresolvedSymbols]:
    """The loader stops at the first symbol that it misses. The files tell of them all."""
    match = _NO_SYMBOL.search(touched.text)
    process = match and start_process(files, program, environment, working_folder(files))
    if not (match and process):
        return
    binary, named = os.path.normpath(match[1]), match[2]
    links = (*process.program.links, *process.open(binary, program).links)
    chosen = {link.name: link.chosen.path for link in links if link.chosen}
    defined: set[str] = set()
    for path in {program, *chosen.values(), *touched.libraries}:
        defined.update(symbol.name for symbol in exported_symbols(files.host_path(path)))
    needed = (each for each in imported_symbols(files.host_path(binary)) if not each.weak)
    lacking = [each for each in needed if each.name not in defined]
    lacking.sort(key=lambda each: each.name != named)
    if lacking and lacking[0].name == named:
        names = tuple(each.name for each in lacking[:_SYMBOLS_KEPT])
        expected = chosen.get(lacking[0].library or "")
        yield UnresolvedSymbols(
            failure, binary, names, len(lacking), _owner(claims, binary), expected
        )


def unowned_files(
    files: Files, touched: Touched, python: PythonFacts, claims: Claims
) -> Iterator[Factor]:
    """Stray modules among the installed ones, and the bytecode that the failure came through."""
    sites = [folder for folder in python.search_path if folder.endswith("-packages")]
    sources = []
    for name in touched.imports:
        found = list(_modules_named(files, sites, name))
        for path in found:
            is_dir = files.is_dir(path)
            source = os.path.join(path, "__init__.py") if is_dir else path
            sources.append(source)
            is_lone = "." not in name and not is_dir
            if source not in claims and (is_lone or len(found) > 1):
                yield Factor("module", path)
    tag = "cpython-" + "".join((python.version or "").split(".")[:2])
    for source in (*sources[-_LAST_IMPORTS:], *touched.traceback):
        folder, name = os.path.split(source)
        cached = os.path.join(folder, "__pycache__", f"{name.removesuffix('.py')}.{tag}.pyc")
        if files.is_file(cached):
            yield Factor("bytecode", cached)


def _modules_named(files: Files, search_path: Sequence[str], name: str) -> Iterator[str]:
    """The packages and the files that could answer this import."""
    *parents, last = name.split(".")
    for top in search_path:
        folder = os.path.join(top, *parents)
        for entry in files.listdir(folder):
            if not entry.startswith(last):
                continue
            path = os.path.join(folder, entry)
            source = os.path.join(path, "__init__.py") if entry == last else path
            if MODULE_SUFFIX.sub("", entry) == last and files.is_file(source):
                yield path


def _owner(claims: Claims, path: str) -> Distribution | None:
    return claims[path][0].owner if path in claims else None
