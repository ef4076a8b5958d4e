"""Checks a provider's NVIDIA libraries without ORT, which needs a device to get that far."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import late_parts, nvidia_library
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.gpu import LibraryCheck, LibraryLoad, MissingSymbol
from ortdoctor.facts.snapshot.linking import Closure, Link
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.files import Files


def check_libraries(
    inspection: Inspection, snapshot: Snapshot, closure: Closure, change: Change
) -> LibraryCheck:
    assert closure.provider is not None
    found = {
        link.name: link.chosen.path for link in closure.links if link.chosen and _is_checked(link)
    }
    check = LibraryCheck(
        closure.provider, missing_symbols=_missing_symbols(inspection.target.files, closure, found)
    )
    cudnn = next((path for name, path in found.items() if late_parts(name, ())), None)
    is_whole = not any(link.state != "found" and "cudnn" in link.name for link in closure.links)
    request = {
        "paths": _load_order(snapshot, list(found.values())),
        "cudnn": cudnn if is_whole else None,
        "after_preloads": bool(snapshot.request.preload or change.preload_modules),
    }
    child = inspection.probe("libraries", request, change) if found else None
    if child is None:
        return check
    check = replace(check, loads=_loads(child, found))
    for event in child.events_named("cudnn"):
        check = replace(check, cudnn_status=event["status"], cudnn_cuda=event["cuda"])
    return check


def unchecked_libraries(snapshot: Snapshot) -> Iterator[Gap]:
    """Under --no-device this check is all that stands for the provider, so a pass needs it."""
    if snapshot.request.scope != "no-device" or snapshot.gpu is None:
        return
    for check in snapshot.gpu.checks:
        run = snapshot.run_of(check.provider)
        if check.loads is None and check.provider in snapshot.required and run and run.failed:
            what = f"that the NVIDIA libraries of {providers.title(check.provider)} load"
            yield Gap(what, "none was found, or their probe did not finish", True, check.provider)


def _is_checked(link: Link) -> bool:
    library = nvidia_library(link.name)
    return library is not None and library.family != "driver"


def _load_order(snapshot: Snapshot, paths: list[str]) -> list[str]:
    """Each file after all that it needs. The probe has not the RPATH of the user's program, and
    this way it need not search."""
    needs: dict[str, list[str]] = {}
    for link in (link for closure in snapshot.closures or () for link in closure.links):
        # What every process holds, such as libc, must not be loaded a second time.
        if link.kind == "linked" and link.chosen and (_is_checked(link) or _is_private(link)):
            needs.setdefault(link.needed_by, []).append(link.chosen.path)
    seen: set[str] = set()

    def visit(path: str) -> Iterator[str]:
        if path not in seen:
            seen.add(path)
            for needed in needs.get(path, ()):
                yield from visit(needed)
            yield path

    return [each for path in paths for each in visit(path)]


def _is_private(link: Link) -> bool:
    return link.chosen is not None and link.chosen.rule == "RPATH" and "libc.so" not in link.name


def _loads(child: ChildRun, found: dict[str, str]) -> tuple[LibraryLoad, ...] | None:
    """None if the child stopped for a reason that is no library's."""
    errors = {event["path"]: event.get("error") for event in child.events_named("loaded")}
    unfinished = [e["path"] for e in child.events_named("loading") if e["path"] not in errors]
    if unfinished and child.crash:
        errors[unfinished[0]] = f"it crashes with {child.crash.signal} as it loads"
    elif unfinished and child.ending == "exited-early":
        errors[unfinished[0]] = f"it ends the process as it loads, with code {child.exit_code}"
    elif not errors.keys() >= set(found.values()):
        return None
    return tuple(LibraryLoad(n, path, errors[path]) for n, path in found.items() if path in errors)


def _missing_symbols(
    files: Files, closure: Closure, found: dict[str, str]
) -> tuple[MissingSymbol, ...] | None:
    provider = closure.binaries.get(closure.root)
    if provider is None or provider.damage or provider.unreadable:
        return None
    imports = _imports(files.host_path(closure.root), provider.format)
    if not imports:
        return None
    missing: list[MissingSymbol] = []
    for name, path in found.items():
        wanted = imports.get(name.lower())
        exports = _exports(files.host_path(path), provider.format) if wanted else None
        if wanted and exports:  # with no exports at all the file is damaged, which is told apart
            missing += (MissingSymbol(symbol, path) for symbol in sorted(wanted - exports))
    return tuple(missing)


def _imports(host_path: str, kind: str) -> dict[str, set[str]]:
    """By the lower-case name of the library. NVIDIA's ELF symbols name theirs in a version."""
    if kind == "elf":
        from ortdoctor.system.binaries.elf import imported_symbols

        imports: dict[str, set[str]] = {}
        for symbol in imported_symbols(host_path):
            if symbol.library and not symbol.weak:
                imports.setdefault(symbol.library.lower(), set()).add(symbol.name)
        return imports
    from ortdoctor.system.binaries.pe import pe_imports

    try:
        with open_regular(host_path) as stream:
            return {dll: set(map(str, names)) for dll, names in (pe_imports(stream) or {}).items()}
    except OSError:
        return {}


def _exports(host_path: str, kind: str) -> set[str]:
    if kind == "elf":
        from ortdoctor.system.binaries.elf import exported_symbols

        return {symbol.name for symbol in exported_symbols(host_path)}
    from ortdoctor.system.binaries.pe import pe_exports

    try:
        with open_regular(host_path) as stream:
            return set(map(str, pe_exports(stream) or ()))
    except OSError:
        return set()
