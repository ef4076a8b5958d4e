from __future__ import annotations

import json
import os
import re
import sys

import click

from ortdoctor.cli.options import PATH
from ortdoctor.cli.terminal import show, style_for
from ortdoctor.diagnose.registry import all_codes, find_code
from ortdoctor.output.codes import code_list, code_page


@click.command()
@click.argument("what", required=False, type=PATH, metavar="[CODE|FILE|-]")
@click.option("--format", type=click.Choice(("text", "json")), help="[default: text]")
def explain(what: str | None, format: str | None) -> int:
    """Explain a finding CODE, or diagnose a log in FILE or on standard input.

    With no argument, list the codes. Exits 3 if nothing in the log fits a known cause.
    """
    if what and _is_log(what):
        return _explain_log(what, format == "json")
    codes = [find_code(what)] if what else all_codes().values()
    if format == "json":
        pages = [{"code": c.name, "title": c.title, "explanation": c.page} for c in codes]
        show(json.dumps({"codes": pages}, indent=1) + "\n")
    else:
        show(code_page(find_code(what), style_for(sys.stdout)) if what else code_list())
    return 0


def _is_log(what: str) -> bool:
    """A code wins over a file of its name, which ./NAME then reaches."""
    could_be_code = re.fullmatch(r"\w[\w-]*", what)
    return what not in all_codes() and (not could_be_code or os.path.lexists(what))


def _explain_log(path: str, as_json: bool) -> int:
    from ortdoctor.collect.log_text import pieces
    from ortdoctor.diagnose.pasted_log import diagnose_log
    from ortdoctor.output.log import render_log, render_log_json

    groups = diagnose_log(pieces(path))
    show(render_log_json(groups) if as_json else render_log(groups, style_for(sys.stdout)))
    return 0 if groups else 3
