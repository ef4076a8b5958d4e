"""Writes the smallest failing model, its inputs and a script, once a child has confirmed them."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.model.altered_copies import AlteredCopies, NotMade
from ortdoctor.collect.model.running import run_model
from ortdoctor.collect.model.shrunk_files import check_destination, shrunk_files
from ortdoctor.diagnose.rules.model.search import Blame
from ortdoctor.diagnose.rules.model.trials import RUNS_WHEN_FLAKY, WHOLE, same_failure
from ortdoctor.facts.queries import has_failed
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.model import Shrunk
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.output.redaction.private_options import without_private
from ortdoctor.output.repro_script import script
from ortdoctor.support.errors import InputError
from ortdoctor.support.saving import write_whole


def write_shrunk(inspection: Inspection, snapshot: Snapshot, blame: Blame | None) -> Snapshot:
    assert snapshot.model and snapshot.model.shrink_to
    try:
        shrunk = _write(inspection, snapshot, blame, snapshot.model.shrink_to)
    except (NotMade, InputError) as error:
        return snapshot.with_gap(Gap("--shrink", f"nothing was written: {error}"))
    return replace(snapshot, model=replace(snapshot.model, shrunk=shrunk))


def _write(inspection: Inspection, snapshot: Snapshot, blame: Blame | None, path: str) -> Shrunk:
    if blame is None:
        raise NotMade("no run of the model crashed, hung or raised")
    if blame.smallest is None:
        unfinished = "the trials were not all made"
        raise NotMade(unfinished if blame.wanted else "no part of it was found that fails alike")
    failure, files = blame.run.outcome, shrunk_files(path)
    provider = failure.provider
    assert snapshot.model
    with closing(AlteredCopies(inspection, snapshot.model.path)) as copies:
        model, inputs, _ = shrunk_files(copies.path("shrunk.onnx"))
        made = run_model(
            inspection, snapshot, provider, blame.smallest, copies, save=[model, inputs]
        )
        if made.why_not:
            raise NotMade(made.why_not)

        def fails_under(change: Change) -> bool:
            whole = change.then(WHOLE)
            runs = (
                run_model(inspection, snapshot, provider, whole, model=model, inputs=inputs)
                for _ in range(RUNS_WHEN_FLAKY if blame.is_flaky else 1)
            )
            return any(has_failed(run) and same_failure(run.outcome, failure) for run in runs)

        left_out = without_private(snapshot.request, provider)
        if not fails_under(left_out):
            if left_out == NO_CHANGE or not fails_under(NO_CHANGE):
                raise NotMade("the files did not fail again in a fresh process")
            left_out = NO_CHANGE
        text = script(snapshot, failure, files, left_out)
        with open(model, "rb") as graph, open(inputs, "rb") as arrays:
            contents = graph.read(), arrays.read(), text.encode()
    check_destination(path)  # again, as minutes may have passed
    for name, data in zip(files, contents, strict=True):
        write_whole(name, data)
    return Shrunk(files, made.node_count or 0, len(contents[0]), made.weights_left)
