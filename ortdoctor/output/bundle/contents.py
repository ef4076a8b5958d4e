"""The members that are rendered from a report."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.walk import parts
from ortdoctor.output import html, markdown
from ortdoctor.output import json as json_report
from ortdoctor.output.bundle.manifest import SNAPSHOT
from ortdoctor.output.style import Style
from ortdoctor.support.errors import own_failure

_REPORTS = {
    "report.json": json_report.render,
    "report.md": markdown.render_as_is,
    "report.html": html.render,
}
_MOST_LOGS = 900  # the snapshot holds them all


def contents(report: Report) -> dict[str, str]:
    snapshot = report.snapshot
    members = {
        SNAPSHOT: json.dumps(encode(snapshot), separators=(",", ":")),
        "trials.json": json.dumps(list(_trials(snapshot)), indent=1),
    }
    for name, render in _REPORTS.items():
        try:
            members[name] = render(report, Style())
        except Exception as error:  # the snapshot is what counts
            members[f"{name}.error.txt"] = own_failure(error)
    return members | dict(list(_logs(snapshot))[:_MOST_LOGS])


def _trials(snapshot: Snapshot) -> Iterator[dict[str, object]]:
    for trial in snapshot.trials:
        change = {name: value for name, value in encode(trial.change).items() if value}
        runs = (part for _, part in parts(trial) if isinstance(part, ProviderRun))
        status = next((run.status for run in runs), None)
        yield {"provider": trial.provider, "change": change, "status": status}


def _logs(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Each is named for its place in the snapshot, and for the provider of that place."""
    owners: dict[tuple[str, ...], str] = {}
    for trail, part in parts(snapshot):
        if provider := getattr(part, "provider", None):
            owners[trail] = provider.removesuffix("ExecutionProvider")
        if isinstance(part, ChildRun):
            steps = (*(step for step in trail if step != "child"), owners.get(trail[:-1], ""))
            name = re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(steps)).strip("-")[:100]
            texts = {"stdout": part.stdout, "stderr": part.stderr, "loader": _trace(part)}
            yield from ((f"logs/{name}.{kind}.txt", text) for kind, text in texts.items() if text)


def _trace(child: ChildRun) -> str:
    trace = child.trace
    if trace is None:
        return ""
    lines = [f"loaded {path}" for path in trace.loaded]
    for search in trace.failed:
        lines.append(f"did not find {search.name} for {search.needed_by or 'an unknown file'}")
        lines += (f"  tried {path}" for path in search.tried)
    lines += trace.errors
    if trace.tail:
        lines += ["", "The end of the loader's own trace:", trace.tail]
    return "\n".join(lines) + "\n"
