"""A program with no ORT of its own gets the one that comes with Windows."""

import pytest

from ortdoctor.diagnose.rules.native.runtime import api_version_mismatch
from ortdoctor.facts.snapshot.linking import Closure, Link, Place
from ortdoctor.facts.snapshot.native import NativeFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, Runtime, TargetFacts
from ortdoctor.facts.snapshot.windows import WindowsFacts

APP, SYSTEM32 = r"C:\app\app.exe", r"C:\Windows\System32"


@pytest.mark.parametrize("folder", [SYSTEM32, r"C:\app"])
def test_the_fix_says_where_a_newer_one_must_go(folder):
    dll = rf"{folder}\onnxruntime.dll"
    link = Link("onnxruntime.dll", APP, "found", chosen=Place(dll, "search"))
    snapshot = Snapshot(
        TargetFacts("program", APP, Platform("windows")),
        runtime=Runtime(dll, version="1.17.1"),
        native=NativeFacts(user=APP, route="linked", asked_for=link.name, api_requested=23),
        closures=(Closure(APP, "program", links=(link,)),),
        windows=WindowsFacts(system_folder=SYSTEM32),
    )
    (finding,) = api_version_mismatch.check(snapshot)
    assert ("beside the program" in finding.fixes[-1].summary) == (folder == SYSTEM32)
