"""`ortdoctor fix`"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from ortdoctor.cli.grouped_help import GroupedHelp
from ortdoctor.cli.options import PATH, check_options, input_files, settings_from
from ortdoctor.cli.output import output_from, output_options
from ortdoctor.cli.terminal import progress_line, show, style_for
from ortdoctor.facts.report import Fix


@click.command(cls=GroupedHelp)
@click.argument("target", required=False, type=PATH)
@check_options(hidden=("static", "root", "pid", "platform", "no_ptrace", "shrink"))
@click.option("--apply", is_flag=True, help="If it works on the copy, do it to TARGET too.")
@click.option("-y", "--yes", is_flag=True, help="With --apply, do not ask first.")
@click.option(
    "--no-known-bugs",
    is_flag=True,
    help="Find a working release by trying them, even for a known bug.",
)
@output_options
def fix(target: str | None, apply: bool, yes: bool, no_known_bugs: bool, **values: Any) -> int:
    """Try the fix on a throwaway copy of the environment, and print what worked.

    TARGET is a Python environment or a project's folder, as for `check`. Packages are downloaded
    with its own installer. Only --apply changes TARGET, and puts it back if anything fails.

    Exits 0 if the copy passes, or with --apply if TARGET does, and otherwise 1.
    """
    settings = settings_from(target, values)
    settings = replace(settings, request=replace(settings.request, known_bugs=not no_known_bugs))
    output = output_from(values, input_files(settings))
    from ortdoctor.engine.fix import command

    with progress_line() as progress:

        def announce(message: str) -> None:
            progress("")
            show("\n".join(style_for(sys.stderr).wrap(message)) + "\n", sys.stderr)

        def confirm(steps: list[Fix]) -> bool:
            return yes or _agrees(steps, announce)

        dialogue = command.Dialogue(progress, announce, confirm if apply else None)
        report, passes = command.fix(settings, dialogue)
    output.write(report)
    return 0 if passes else 1


def _agrees(steps: list[Fix], announce: Callable[[str], None]) -> bool:
    announce("It worked on the copy. On the real environment, ortdoctor would now:")
    for step in steps:
        tool = next((action.words[0] for action in step.steps if action.kind == "run"), None)
        recording = f"have {tool} record that in pyproject.toml and the lock file"
        announce(f"- {recording if tool else step.summary}")
    show("Go ahead? [y/N] ", sys.stderr)
    answer = sys.stdin.readline() if sys.stdin else ""
    if answer.strip().lower() in ("y", "yes"):
        return True
    announce(
        "Nothing was changed." if answer else "There was no answer, so give --yes to apply it."
    )
    return False
