"""The `ortdoctor fix` that carries out a report's plan."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.output.snippets import Snippet, snippets


def fix_command(snapshot: Snapshot) -> Snippet | None:
    """None if `fix` refuses this target, or if the options of the check cannot be repeated."""
    request, target, model = snapshot.request, snapshot.target, snapshot.model
    if target.root or snapshot.image or snapshot.program or request.scope == "static":
        return None
    if request.options or request.provider_options or snapshot.more_models:
        return None
    if model and model.inputs_file:
        return None
    words = ["ortdoctor", "fix", "--apply", target.path]
    for name in request.require:
        words += ["--require", providers.describe(name).prefix.lower()]
    for name in request.preload:
        words += ["--preload", name]
    for code in request.ignore:
        words += ["--ignore", code]
    if request.ignores_host:
        words.append("--no-device")
    if model:
        words += ["--model", model.path]
    found = snippets(snapshot, spelt(snapshot, command_fix(snapshot, "", words)))
    return found[0] if len(found) == 1 else None
