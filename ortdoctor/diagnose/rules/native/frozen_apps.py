"""Applications that hold ORT inside one of their binaries, as a frozen Python program does."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.native.provider_files import PROVIDER_FILES_MISPLACED
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import folder_of
from ortdoctor.support.words import listed


@rule()
def bridge_left_out(snapshot: Snapshot) -> Iterator[Finding]:
    """Packers follow what a binary links, and nothing links the bridge."""
    native = snapshot.native
    names = (native.provider_files if native else None) or ()
    stranded = [name for name in names if providers.of_library(name)]
    if not (native and stranded) or "shared" in map(providers.library_stem, names):
        return
    bridge = providers.library_file("shared", snapshot.target.platform.system)
    folder = shortened(snapshot, folder_of(native.user or ""))
    yield PROVIDER_FILES_MISPLACED.finding(
        f"{bridge} is not beside ORT, which needs it to load {listed(stranded)}",
        confidence="suspected",
        about=[bridge],
        evidence=[f"ORT is in {folder}", 'it will print "Init provider bridge failed"'],
        fixes=[Fix("pack that file too; with PyInstaller, --collect-binaries onnxruntime")],
    )
