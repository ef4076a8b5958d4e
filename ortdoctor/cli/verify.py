"""`ortdoctor verify`"""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click

from ortdoctor.cli.options import PATH, check_options, input_files, settings_from
from ortdoctor.cli.terminal import progress_line, show
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.diagnose.verification import judge
from ortdoctor.engine.verify_machine import verify_machine
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.verification import Comparison, Verification
from ortdoctor.output import wording
from ortdoctor.output.redaction.identity import Identity, local_identity
from ortdoctor.output.redaction.report import redact
from ortdoctor.output.safe import plain
from ortdoctor.support.saving import check_absent, check_writable, write_whole

_MARKS = {"agrees": "ok", "differs": "FAIL", "skipped": "-"}


@click.command()
@click.argument("target", required=False, type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="FILE",
    default="ortdoctor-machine.json.gz",
    show_default=True,
    help="The redacted record.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@check_options("env", "preload", "timeout", "deadline")
def verify(target: str | None, output: str, force: bool, **values: Any) -> int:
    """Test ortdoctor itself on this machine, in under five minutes.

    It holds the doctor's facts against the vendor's own tools, and plants faults in child
    processes to see that each is named. It needs no root and no network, and changes no install.

    Exits 0 if all agree, 1 if any differs, and 3 if nothing could be compared.
    """
    settings = settings_from(target, values)
    check_writable(output, spare=list(input_files(settings)))
    if not force:
        check_absent(output)
    with progress_line() as progress:
        verification = verify_machine(settings, progress)
    verification = _redacted(verification, local_identity(settings.environment))
    comparisons = judge(verification)
    write_whole(output, gzip.compress(json.dumps(encode(verification)).encode(), mtime=0))
    show("".join(plain(line) + "\n" for line in _lines(verification, comparisons, output)))
    outcomes = {each.outcome for each in comparisons}
    if "differs" in outcomes:
        return 1
    return 0 if "agrees" in outcomes else 3


def _redacted(verification: Verification, identity: Identity) -> Verification:
    """The tools' answers hold no names: only what was asked for is kept."""
    scenes = []
    for scene in verification.scenes:
        if scene.snapshot:
            scene = replace(
                scene, snapshot=redact(diagnose(scene.snapshot), identity).report.snapshot
            )
        scenes.append(scene)
    return replace(verification, scenes=tuple(scenes))


def _lines(verification: Verification, comparisons: list[Comparison], path: str) -> Iterator[str]:
    snapshot = verification.scenes[0].snapshot
    assert snapshot
    yield wording.headline(snapshot)
    yield f"As it is: {wording.one_line(diagnose(snapshot))}"
    yield ""
    for each in comparisons:
        yield f"  {_MARKS[each.outcome]:<4}  {each.what}: {each.detail}"
    outcomes: list[str] = [each.outcome for each in comparisons]
    right, wrong, skipped = (outcomes.count(name) for name in _MARKS)
    yield ""
    yield f"The doctor was right on {right} and wrong on {wrong}; {skipped} could not be tried."
    yield f"Wrote {path}. User and host names are replaced; folder and package names remain."
