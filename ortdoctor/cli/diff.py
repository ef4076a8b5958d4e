from __future__ import annotations

import sys

import click

from ortdoctor.cli.options import PATH
from ortdoctor.cli.terminal import show, style_for
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.output.bundle.diff import compare
from ortdoctor.output.bundle.diff_output import render_diff, render_diff_json
from ortdoctor.output.saved_reports import read_snapshot


@click.command()
@click.argument("good", type=PATH)
@click.argument("bad", type=PATH)
@click.option("--format", type=click.Choice(("text", "json")), help="[default: text]")
@click.option("-v", "--verbose", is_flag=True, help="List every difference.")
def diff(good: str, bad: str, format: str | None, verbose: bool) -> int:
    """Show what differs between two bundles or JSON reports, the likeliest cause first.

    Exits 0 if they are alike, and 1 if they differ.
    """
    before, after = read_snapshot(good), read_snapshot(bad)
    comparison = compare(diagnose(before), diagnose(after))
    if format == "json":
        show(render_diff_json(comparison))
    else:
        show(render_diff(comparison, before, after, style_for(sys.stdout, verbose=verbose)))
    return int(comparison.differ)
