"""ORT's provider libraries: linked when they must not be, or out of its sight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import fits_platform, ort_loaded, seen_if
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix, library_path_fix, link_step
from ortdoctor.diagnose.rules.host.platform import misfits_of
from ortdoctor.diagnose.rules.libraries.files import is_forbidden
from ortdoctor.diagnose.rules.native.link_fixes import bazel_fix, download_fix, relink_fixes
from ortdoctor.diagnose.rules.native.queries import ort_link, provider_requests
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Closure, Link
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

PROVIDER_LINKED_DIRECTLY = Code(
    "provider-linked-directly",
    Layer.LINKING,
    "the program links a provider library, which only ORT may load",
    """
    A provider library calls back into ORT as it initialises, through a pointer that ORT sets just
    before it opens that library. If the program, or a library of the program's, links the provider,
    the loader starts it first and the program dies before `main`. It comes of linking every file in
    ORT's `lib` folder, as a glob in CMake or Bazel does.

    Link libonnxruntime alone, and keep the providers in its folder. Linking
    libonnxruntime_providers_shared is needless and harmless.

    ORT 1.18 to 1.22 crash in the same frames on a host with no NVIDIA driver. That is
    `driver-missing`, and it happens after `main` has begun. The two are told apart by what the
    files link, never by the stack.
    """,
    at_fault="image",
)
PROVIDER_FILES_MISPLACED = Code(
    "provider-files-misplaced",
    Layer.LINKING,
    "a provider's libraries are not where ORT looks for them",
    """
    ORT opens onnxruntime_providers_shared, and then the provider's own library, when a session
    first asks for that provider. From 1.24, and always on Windows, it looks only in the folder that
    it was itself loaded from. Earlier Linux releases leave it to the loader, so LD_LIBRARY_PATH
    counts too, while the program's RUNPATH does not.

    Symbolic links are not followed for this. A link to libonnxruntime in a folder of its own, as
    Bazel makes, hides the providers that lie beside the real file. npm's onnxruntime-node has no
    CUDA provider at all until its install script has downloaded one.
    """,
    at_fault="image",
)


@rule()
def linked_directly(snapshot: Snapshot) -> Iterator[Finding]:
    links = direct_links(snapshot)
    if not links:
        return
    first = links[0]
    name, asker = base_name(first.name), shortened(snapshot, first.needed_by)
    if first.kind == "preload":
        drop = drop_entry_fix(snapshot, "LD_PRELOAD", first.name)
        summary, fixes = f"{name} is preloaded", [drop or Fix("do not preload it")]
    else:
        summary, fixes = f"{asker} links {name}", _unlink_fixes(snapshot)
    yield PROVIDER_LINKED_DIRECTLY.finding(
        f"{summary}, which only ORT may load",
        confidence="observed",
        about=_linked_culprits(links),
        evidence=[
            *dict.fromkeys(" needs ".join(_chain(snapshot, link)) for link in links),
            "it is started before ORT has set it up, so the process dies as it is loaded",
            *(
                ["the test models ran without that link, so they do not show this"]
                if ort_loaded(snapshot)
                else ()
            ),
        ],
        fixes=fixes,
    )


def _linked_culprits(links: Sequence[Link]) -> Iterator[str]:
    """Each provider library, and then what asks for it."""
    for link in links:
        if link.kind == "preload" and link.chosen:
            yield from file_and_variable(link.chosen)
        else:
            yield from (link.chosen.path if link.chosen else link.name, link.needed_by)


def direct_links(snapshot: Snapshot) -> list[Link]:
    harmless = snapshot.native.plugin_only if snapshot.native else ()
    return [
        link
        for closure in snapshot.closures or ()
        if closure.role in ("program", "runtime")
        for link in closure.links
        if providers.of_library(base_name(link.name))
        and (link.kind == "linked" or (link.kind == "preload" and link.chosen))
        and not (link.chosen and link.chosen.path in harmless)
    ]


def _chain(snapshot: Snapshot, link: Link) -> list[str]:
    """From the program down to the provider."""
    askers: dict[str, str] = {}
    for each in (x for closure in snapshot.closures or () for x in closure.links):
        if each.chosen and each.chosen.rule != "already loaded":
            askers.setdefault(each.chosen.path, each.needed_by)
    chain = [link.name, link.needed_by]
    while chain[-1] in askers and askers[chain[-1]] not in chain:
        chain.append(askers[chain[-1]])
    return [base_name(path) for path in reversed(chain)]


def _unlink_fixes(snapshot: Snapshot) -> list[Fix]:
    real = snapshot.native.real_binary if snapshot.native else None
    ort = real or (snapshot.runtime.binary if snapshot.runtime else "ORT/lib/libonnxruntime.so")
    return relink_fixes(snapshot, base_name(ort), folder_of(ort))


@rule()
def files_misplaced(snapshot: Snapshot) -> Iterator[Finding]:
    for closure in snapshot.closures or ():
        missing = [
            link for link in provider_requests(closure) if _is_absent(snapshot, closure, link)
        ]
        if missing and closure.provider:
            yield _misplaced(snapshot, closure.provider, missing)


def _is_absent(snapshot: Snapshot, closure: Closure, link: Link) -> bool:
    forbidden = any(is_forbidden(closure.binaries.get(place.path)) for place in link.skipped)
    return link.state == "missing" and not forbidden and not misfits_of(snapshot, closure, link)


def _misplaced(snapshot: Snapshot, provider: str, missing: Sequence[Link]) -> Finding:
    ort, run = missing[0].needed_by, snapshot.run_of(provider)
    names = [base_name(link.name) for link in missing]
    real = snapshot.native.real_binary if snapshot.native else None
    copies = [c for c in snapshot.copies or () if c.name in names and fits_platform(snapshot, c)]
    copies.sort(key=lambda copy: folder_of(copy.path) == folder_of(real or ""))
    elsewhere = {copy.name: copy.path for copy in copies}  # those beside the real file win
    by_loader = names[0] == missing[0].name
    where = "there, or on the library path" if by_loader else "only there"
    evidence = [f"ORT is loaded from {shortened(snapshot, folder_of(ort))}, and looks {where}"]
    if real and folder_of(real) != folder_of(ort) and elsewhere:
        evidence.append(f"it is a link to {shortened(snapshot, real)}, which ORT does not follow")
    for folder in dict.fromkeys(map(folder_of, elsewhere.values())):
        held = [name for name, path in elsewhere.items() if folder_of(path) == folder]
        evidence.append(f"{shortened(snapshot, folder)} has {listed(held)}")
    title = providers.title(provider)
    if len(elsewhere) == len(names):
        summary = f"the {title} provider's files are not where ORT looks"
        fixes = list(_gather_fixes(snapshot, ort, real, list(elsewhere.values()), by_loader))
    else:
        nowhere = [name for name in names if name not in elsewhere]
        verb = "is" if len(nowhere) == 1 else "are"
        summary = f"this ORT is built for {title}, but {listed(nowhere)} {verb} missing"
        fixes = [download_fix(snapshot, provider, folder_of(ort))]
    return PROVIDER_FILES_MISPLACED.finding(
        summary,
        confidence=seen_if(run and run.failed),
        about=[*names, *elsewhere.values()],
        provider=provider,
        evidence=evidence,
        fixes=fixes,
    )


def _gather_fixes(
    snapshot: Snapshot, ort: str, real: str | None, paths: Sequence[str], by_loader: bool
) -> Iterator[Fix]:
    folders, request = list(dict.fromkeys(map(folder_of, paths))), ort_link(snapshot)
    if snapshot.target.platform.system == "windows":
        yield Fix(f"copy {listed(map(base_name, paths))} into {folder_of(ort)}")
        return
    # The variable comes before these rules, so it can make the loader take the real file.
    can_be_outranked = request and request.chosen and request.chosen.rule not in ("RPATH", "path")
    if by_loader:
        yield library_path_fix(snapshot, folders)
    elif real and folders == [folder_of(real)] and can_be_outranked:
        yield library_path_fix(snapshot, folders, "load ORT from the folder that holds them")
    yield Fix("link them into ORT's folder", steps=(link_step(paths, folder_of(ort)),))
    if "/_solib" in ort or "bazel" in ort:
        yield bazel_fix()
    elif real and folders == [folder_of(real)]:
        yield from relink_fixes(snapshot, base_name(real), folder_of(real))[:2]
