"""A link-time stub of one of CUDA's libraries. The driver's stub has a rule of its own."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import seen_to_fail
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix
from ortdoctor.diagnose.rules.libraries.queries import family_of
from ortdoctor.facts.queries import nvidia_closures
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

LIBRARY_IS_STUB = Code(
    "library-is-stub",
    Layer.LIBRARIES,
    "the toolkit's stub is loaded in place of a CUDA library",
    """
    The CUDA toolkit's `stubs` folder has an empty copy of cuBLAS and of the other libraries, for
    linking. They load, and compute nothing. The loader finds them once they have their versioned
    names, which `ldconfig` gives to every file in a folder that it is told of.

    Give the folder to the linker alone, and keep it out of `LD_LIBRARY_PATH` and `ld.so.conf`.
    """,
    at_fault="image",
)


@rule(supersedes=("wrong-result", "symbol-missing"))
def library_is_stub(snapshot: Snapshot) -> Iterator[Finding]:
    stubs = {copy.name for copy in snapshot.copies or () if copy.is_stub}
    for closure in nvidia_closures(snapshot):
        links = (x for x in closure.links if x.name in stubs and family_of(x.name) != "driver")
        places = [
            link.chosen
            for link in links
            if link.chosen and base_name(folder_of(link.chosen.path)) == "stubs"
        ]
        if not places:
            continue
        folder = folder_of(places[0].path)
        names = listed((base_name(place.path) for place in places), most=2)
        yield LIBRARY_IS_STUB.finding(
            f"the CUDA toolkit's link-time stub is loaded in place of {names}",
            confidence=seen_to_fail(snapshot, closure),
            about=[name for place in places for name in file_and_variable(place)],
            provider=closure.provider,
            evidence=[f"{shortened(snapshot, folder)} is searched through {places[0].rule}"],
            fixes=[
                drop_entry_fix(snapshot, "LD_LIBRARY_PATH", folder)
                or Fix(f"keep {folder} off the loader's path; only linking needs it")
            ],
        )
