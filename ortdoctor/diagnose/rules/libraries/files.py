"""Files that are missing, cut short, altered or unreadable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner, file_and_variable
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.path_lists import is_within
from ortdoctor.diagnose.rules.common.phrases import how_it_ends, shortened
from ortdoctor.diagnose.rules.common.queries import (
    closures_that_matter,
    cpu_works,
    owners,
    run_for,
    seen_to_fail,
)
from ortdoctor.diagnose.rules.common.shell import command_fix, drop_entry_fix
from ortdoctor.diagnose.rules.gpu.queries import cuda_major
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import is_file_of, pip_requirement
from ortdoctor.facts.queries import is_for_another_system
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link
from ortdoctor.facts.snapshot.ownership import TouchedFault
from ortdoctor.facts.snapshot.python import Distribution, FileFault, OrtDistribution
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import counted, listed

FILES_DAMAGED = Code(
    "files-damaged",
    Layer.FILES,
    "files are missing, cut short or altered",
    """
    A library that is cut short kills the process with SIGBUS and no message. Files go missing when
    one of two overlapping ORT packages is uninstalled. A full disk, an interrupted copy and a
    symbolic link that was saved as a text file do the same kind of harm.

    ORT's own files are always held against the sizes in their package's RECORD. After a failure,
    each file that it touched is held against its checksum, whichever package owns it. A plain
    install does not mend them, since the installer believes that the package is there. Files that
    were stripped or pruned on purpose give only a warning, while ORT works.
    """,
    at_fault="image",
)
FILE_UNREADABLE = Code(
    "file-unreadable",
    Layer.FILES,
    "this user may not read a library or a package",
    """
    The library is where the loader looks, but its permissions keep this user out, and the loader
    reports it as not found. It is common in images that are built as root and run as another user.

    Python takes a package whose folder it may not enter for an empty one.
    """,
    at_fault="image",
)

_SHOWN = 4


@rule(supersedes=("provider-not-in-build",), restates=("provider-files-misplaced",))
def package_files_damaged(snapshot: Snapshot) -> Iterator[Finding]:
    """With rivals in one folder, only the winner's files are expected to be whole."""
    rivals = owners(snapshot)
    ort = next((each for each in rivals if each.owns_extension), rivals[0] if rivals else None)
    if ort is None or not ort.faults or (len(rivals) > 1 and not ort.owns_extension):
        return
    if len(rivals) == 1 and any(
        each.owner and each.owner.name == ort.distribution.name for each in _touched(snapshot)
    ):
        return  # The failure itself has led to those that matter.
    groups: dict[str | None, list[FileFault]] = {}
    for fault in ort.faults:
        groups.setdefault(_provider_of(snapshot, fault.path), []).append(fault)
    stopped = [provider for provider, own in groups.items() if _is_fatal(snapshot, provider, own)]
    # One reinstall mends them all, so harmless faults get no finding beside a fatal one.
    for provider in stopped if stopped and None not in stopped else [None]:
        faults = groups[provider] if provider else ort.faults
        count = len(faults) if provider else max(ort.fault_count, len(faults))
        run, fatal = run_for(snapshot, provider), bool(stopped)
        yield FILES_DAMAGED.finding(
            f"{ort.distribution.name} {ort.distribution.version} has "
            f"{counted(count, 'missing or altered file')}",
            confidence="observed",
            about=[*(fault.path for fault in faults), ort.distribution.name],
            provider=provider,
            severity="error" if fatal else "warning",
            evidence=[
                *(_describe(ort, fault) for fault in faults[:_SHOWN]),
                *(how_it_ends(run) or quoted(run, "Error") if fatal else ()),
            ],
            fixes=[reinstall_fix(snapshot, ort.distribution)],
        )


@rule(restates=("driver-fails",))
def library_damaged(snapshot: Snapshot) -> Iterator[Finding]:
    """Any other library that a loader would pick and could not use."""
    recorded = {fault.path for ort in owners(snapshot) for fault in ort.faults or ()}
    recorded |= {each.fault.path for each in _touched(snapshot) if each.owner}
    reported: set[tuple[str | None, str]] = set()
    for closure in closures_that_matter(snapshot):
        chosen: dict[str, Link] = {}
        for link in closure.links:
            if link.chosen and link.kind != "preload":
                chosen.setdefault(link.chosen.path, link)  # only the first tells of the search
        unlinked = _spoilt_links(snapshot, closure, chosen)
        if unlinked:
            yield _links_lost(snapshot, closure, unlinked)
        for path, link in chosen.items():
            binary = closure.binaries.get(path)
            if binary is None or path in unlinked or is_for_another_system(snapshot, binary):
                continue
            if binary.damage and path not in recorded and (closure.provider, path) not in reported:
                reported.add((closure.provider, path))
                run = run_for(snapshot, closure.provider)
                yield FILES_DAMAGED.finding(
                    f"{shortened(snapshot, path)} cannot be loaded: {binary.damage}",
                    confidence=seen_to_fail(snapshot, closure),
                    about=_damaged_culprits(snapshot, link, path),
                    provider=closure.provider,
                    evidence=[f"{base_name(link.needed_by)} needs it", *how_it_ends(run)],
                    fixes=_replacements(snapshot, link, binary),
                )


def _spoilt_links(snapshot: Snapshot, closure: Closure, paths: Iterable[str]) -> dict[str, str]:
    """Unusable files that stand where a link should, each with the whole file beside it."""
    damaged = [x for x in paths if x in closure.binaries and closure.binaries[x].damage]
    return {
        path: copy.name
        for path in damaged
        for copy in snapshot.copies or ()
        if folder_of(copy.path) == folder_of(path) and is_file_of(copy.name, base_name(path))
    }


def _links_lost(snapshot: Snapshot, closure: Closure, wholes: Mapping[str, str]) -> Finding:
    first = next(iter(wholes))
    commands = (["ln", "-sf", name, path] for path, name in wholes.items())
    return FILES_DAMAGED.finding(
        f"{listed(map(base_name, wholes), most=1)} should link to the versioned files beside them",
        confidence=seen_to_fail(snapshot, closure),
        about=wholes,
        provider=closure.provider,
        evidence=[
            f"{shortened(snapshot, first)} cannot be loaded: {closure.binaries[first].damage}",
            f"{wholes[first]} is whole",
        ],
        fixes=[command_fix(snapshot, "make the links again", *commands)],
    )


@rule()
def file_unreadable(snapshot: Snapshot) -> Iterator[Finding]:
    for closure in closures_that_matter(snapshot):
        places = (p for link in closure.links if link.state == "missing" for p in link.skipped)
        for path in dict.fromkeys(place.path for place in places):
            if is_forbidden(closure.binaries.get(path)):
                yield FILE_UNREADABLE.finding(
                    f"this user has no permission to read {shortened(snapshot, path)}",
                    confidence=seen_to_fail(snapshot, closure),
                    about=[path],
                    provider=closure.provider,
                    fixes=[command_fix(snapshot, "let everyone read it", ["chmod", "a+r", path])],
                )


def lost_from_package(snapshot: Snapshot) -> set[str]:
    """The names of the files that ORT's own package should have supplied."""
    faults = (fault for ort in owners(snapshot) if ort.owns_extension for fault in ort.faults or ())
    return {base_name(fault.path) for fault in faults if fault.problem == "missing"}


def is_forbidden(binary: Binary | None) -> bool:
    return binary is not None and "denied" in (binary.unreadable or "").lower()


def _touched(snapshot: Snapshot) -> tuple[TouchedFault, ...]:
    return snapshot.ownership.faults if snapshot.ownership else ()


def _provider_of(snapshot: Snapshot, path: str) -> str | None:
    """The one provider that needs this file, if ORT as a whole does not."""
    own = providers.of_library(base_name(path))
    if own:
        return own.name
    users = {closure.provider for closure in snapshot.closures or () if _needs(closure, path)}
    if providers.library_stem(base_name(path)) == "shared" or (users and None not in users):
        return snapshot.required[0] if len(snapshot.required) > 1 else None
    return None


def _needs(closure: Closure, path: str) -> bool:
    lacking = (link.name for link in closure.links if link.state == "missing")
    return path in closure.binaries or closure.root == path or base_name(path) in lacking


def _is_fatal(snapshot: Snapshot, provider: str | None, faults: list[FileFault]) -> bool:
    """A file that nothing loads is never the cause of a failure."""
    run = run_for(snapshot, provider)
    if (run and not run.failed) or (provider is None and cpu_works(snapshot)):
        return False
    if run and run.imports and snapshot.ownership and len(owners(snapshot)) == 1 and not provider:
        return False  # The failing import touched none of them.
    binaries = {path: b for c in snapshot.closures or () for path, b in c.binaries.items()}
    if snapshot.runtime and snapshot.runtime.headers:
        binaries[snapshot.runtime.binary] = snapshot.runtime.headers
    for fault in faults:
        name, binary = base_name(fault.path), binaries.get(fault.path)
        in_core = base_name(folder_of(fault.path)) in ("capi", "onnxruntime")
        is_code = provider or name.endswith(".py") or "pybind11_state" in name
        is_linked = any(_needs(closure, fault.path) for closure in snapshot.closures or ())
        if not (is_linked or (in_core and is_code)):
            continue
        # Stripping or patching changes a size too, and harms nothing.
        is_cut = (fault.size or 0) < (fault.expected_size or 0)
        is_suspect = run is not None and (is_cut or name in run.said)
        if fault.problem != "size" or (binary.damage if binary else is_suspect):
            return True
    return False


def _describe(ort: OrtDistribution, fault: FileFault) -> str:
    path = fault.path[len(ort.distribution.location) + 1 :]
    if fault.problem == "size":
        return f"{path} has {fault.size:,} bytes, not {fault.expected_size:,}"
    return f"{path} {'is missing' if fault.problem == 'missing' else 'has the wrong checksum'}"


def reinstall_fix(
    snapshot: Snapshot, package: Distribution, summary: str = "install it again"
) -> Fix:
    pinned = [f"{package.name}=={package.version}"]
    conda = pinned if package.installer == "conda" else []
    return install_fix(snapshot, summary, pinned, conda=conda, reinstall=True)


def _replacements(snapshot: Snapshot, link: Link, binary: Binary) -> Iterator[Fix]:
    if link.name == "libcuda.so.1" and not binary.size:
        yield Fix("remove it; a container that is saved with a GPU keeps the driver's files, empty")
    else:
        yield _from_its_package(snapshot, binary.path) or Fix("replace it with an intact copy")
    rule_name = link.chosen.rule if link.chosen else ""
    if link.shadowed and (drop := drop_entry_fix(snapshot, rule_name, folder_of(binary.path))):
        yield drop


def _damaged_culprits(snapshot: Snapshot, link: Link, path: str) -> list[str]:
    package = _package_of(snapshot, path)
    about = [path, package.name] if package else file_and_owner(snapshot, path)
    if link.chosen and link.shadowed:  # without the variable, another copy would be picked
        about += file_and_variable(link.chosen)
    return about


def _package_of(snapshot: Snapshot, path: str) -> Distribution | None:
    """A damaged file matches no record, so its package is told by its name and folder."""
    for ort in owners(snapshot):
        if is_within(snapshot, path, f"{ort.distribution.location}/onnxruntime"):
            return ort.distribution
    name = (pip_requirement(base_name(path), cuda_major(snapshot)) or "").partition("==")[0]
    package = snapshot.python.package(name) if snapshot.python else None
    return package if package and is_within(snapshot, path, package.location) else None


def _from_its_package(snapshot: Snapshot, path: str) -> Fix | None:
    package = _package_of(snapshot, path)
    if package is None:
        return None
    for ort in owners(snapshot):
        if ort.distribution == package:
            return reinstall_fix(snapshot, package)
    pinned = [f"{package.name}=={package.version}"]
    return install_fix(snapshot, f"install {package.name} again", pinned, reinstall=True)
