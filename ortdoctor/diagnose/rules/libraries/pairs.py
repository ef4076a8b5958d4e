"""A library that is sound by itself, and was not built for the one that it meets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner, file_and_variable
from ortdoctor.diagnose.rules.common.installer import replace_fix
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import closures_that_matter, run_for, seen_if
from ortdoctor.diagnose.rules.common.shell import library_path_fix
from ortdoctor.diagnose.rules.gpu.queries import cuda_major, library_check
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_WRONG_MAJOR
from ortdoctor.diagnose.rules.libraries.versions import LIBRARY_SHADOWED, first_choice
from ortdoctor.diagnose.signatures.loading import CUBLAS_NOT_LOADED
from ortdoctor.facts.catalog.cuda import are_parts_of_one, nvidia_library, pip_requirement
from ortdoctor.facts.queries import nvidia_closures
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Closure, LibraryCopy, Link, Place
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of

_UNDEFINED = re.compile(r"([^\s/]+): undefined symbol: (\w+)(?:, version (\S+))?")


@rule(supersedes=("symbol-missing", "library-unloadable"))
def companion_displaced(snapshot: Snapshot) -> Iterator[Finding]:
    """Two builds can share a soname and differ in their symbols, with no version to show it."""
    for closure in closures_that_matter(snapshot):
        run = run_for(snapshot, closure.provider)
        match = _UNDEFINED.search(run.said) if run and run.failed else None
        if match is None:
            continue
        asker, symbol, version = match.groups()
        displaced = [
            (link, link.chosen, own)
            for link in closure.links
            if link.chosen and base_name(link.needed_by) == asker
            if (own := _own_copy(link)) and (version == link.name or ".so" not in (version or ""))
        ]
        if not displaced:
            continue
        link, chosen, own = displaced[0]
        yield LIBRARY_SHADOWED.finding(
            f"the wrong {link.name} wins: {shortened(snapshot, chosen.path)}",
            confidence=seen_if(len(displaced) == 1),
            about=file_and_variable(first_choice(snapshot, chosen.path)),
            provider=closure.provider,
            evidence=[
                f"{asker} then finds no {symbol}",
                f"the copy that it came with is {shortened(snapshot, own.path)}",
            ],
            fixes=[_prefer(snapshot, closure, chosen, own)],
        )


def _own_copy(link: Link) -> Place | None:
    """One that lost, though it lies beside what needs it, or where that file itself points."""
    if link.missing_versions or are_parts_of_one(base_name(link.needed_by), link.name):
        return None  # too old by its versions, or mixed parts: both have rules of their own

    def is_own(place: Place) -> bool:
        return place.source == link.needed_by or folder_of(place.path) == folder_of(link.needed_by)

    if link.chosen and is_own(link.chosen):
        return None
    return next(filter(is_own, link.shadowed), None)


def _prefer(snapshot: Snapshot, closure: Closure, chosen: Place, own: Place) -> Fix:
    places = (link.chosen for link in closure.links if link.chosen)
    if any(place.path == chosen.path and place.rule == "LD_LIBRARY_PATH" for place in places):
        return library_path_fix(snapshot, [folder_of(own.path)], "put the right one's folder first")
    return Fix(
        f"a process can hold only one {base_name(own.path)}: do not load the other in this "
        "process, or use releases of the two packages that are built on the same one"
    )


@rule()
def cudnn_for_another_cuda(snapshot: Snapshot) -> Iterator[Finding]:
    """cuDNN has one file name for every CUDA, and opens its own CUDA's cuBLAS only once in use."""
    for closure in nvidia_closures(snapshot):
        needed = cuda_major(snapshot)
        cudnn = _cudnn_of(snapshot, closure)
        run = snapshot.run_of(closure.provider or "")
        if cudnn is None or needed is None or (run and run.status == "works"):
            continue
        complaint = re.search(CUBLAS_NOT_LOADED, run.said) if run else None
        sought = nvidia_library(complaint[1]) if complaint else None
        built_for = sought.major if sought else _built_for(snapshot, closure, cudnn)
        if built_for in (None, needed) or (not sought and _has_cublas(snapshot, built_for)):
            continue
        summary = f"install the cuDNN for CUDA {needed}"
        requirement = pip_requirement(cudnn.name, needed)
        yield LIBRARY_WRONG_MAJOR.finding(
            f"this cuDNN is the build for CUDA {built_for}, and ORT uses CUDA {needed}",
            # Without a GPU it cannot be seen whether the user's model gets as far as that.
            severity="error" if sought else "warning",
            confidence=seen_if(sought),
            about=file_and_owner(snapshot, cudnn.path),
            provider=closure.provider,
            evidence=[
                f"it is {shortened(snapshot, cudnn.path)}",
                *quoted(run, CUBLAS_NOT_LOADED),
                *([] if sought else [f"no cuBLAS {built_for} was seen for it to open"]),
            ],
            fixes=[
                replace_fix(snapshot, summary, [requirement], [cudnn.owner])
                if requirement and cudnn.owner and cudnn.origin == "pip"
                else Fix(summary)
            ],
        )


def _cudnn_of(snapshot: Snapshot, closure: Closure) -> LibraryCopy | None:
    for link in closure.links:
        if link.chosen and re.match(r"libcudnn\.so|cudnn64_", link.name.lower()):
            copies = (copy for copy in snapshot.copies or () if copy.path == link.chosen.path)
            return next(copies, LibraryCopy(link.name, link.chosen.path, "other"))
    return None


def _built_for(snapshot: Snapshot, closure: Closure, cudnn: LibraryCopy) -> int | None:
    check = library_check(snapshot, closure.provider)
    if check and check.cudnn_cuda:
        return check.cudnn_cuda // 1000
    suffix = re.fullmatch(r"nvidia-cudnn-cu(\d+)", cudnn.owner or "")
    return int(suffix[1]) if suffix else None


def _has_cublas(snapshot: Snapshot, major: int | None) -> bool:
    libraries = (nvidia_library(copy.name) for copy in snapshot.copies or () if not copy.is_stub)
    return any(x and (x.component, x.major) == ("cublas", major) for x in libraries)
