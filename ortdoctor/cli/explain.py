from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable

import click

from ortdoctor.cli.options import PATH
from ortdoctor.cli.terminal import show, style_for
from ortdoctor.diagnose.registry import all_codes, find_code
from ortdoctor.output.codes import code_list, code_page
from ortdoctor.support.errors import InputError


@click.command()
@click.argument("words", nargs=-1, type=PATH, metavar="[CODE|FILE|-|ERROR]")
@click.option("--format", type=click.Choice(("text", "json")), help="[default: text]")
def explain(words: tuple[str, ...], format: str | None) -> int:
    """Explain a finding CODE, or diagnose a log: a FILE, standard input, or an ERROR in quotes.

    With no argument, list the codes. Exits 3 if nothing in the log fits a known cause.
    """
    if len(words) > 1 and all(map(os.path.isfile, words)):
        raise InputError(
            "explain reads one log; join them with `cat FILE... | ortdoctor explain -`"
        )
    what = " ".join(words)
    if _is_text(what):
        return _explain_text(what, format == "json")
    if what and _is_log(what):
        return _explain_file(what, format == "json")
    codes = [find_code(what)] if what else all_codes().values()
    if format == "json":
        pages = [{"code": c.name, "title": c.title, "explanation": c.page} for c in codes]
        show(json.dumps({"codes": pages}, indent=1) + "\n")
    else:
        show(code_page(find_code(what), style_for(sys.stdout)) if what else code_list())
    return 0


def _is_text(what: str) -> bool:
    """An error has several words, or is the number or the name of one. A file's name wins."""
    if os.path.lexists(what) or re.fullmatch(r"[^\n']*\.(?:log|txt|out|err)", what):
        return False
    return bool(
        re.search(r"\S\s+\S|^0x[0-9A-Fa-f]{8}$|^\d{6,10}$|^cudaError|^CU\w+_STATUS_|^SIG", what)
    )


def _is_log(what: str) -> bool:
    """A code wins over a file of its name, which ./NAME then reaches."""
    could_be_code = re.fullmatch(r"\w[\w-]*", what)
    return what not in all_codes() and (not could_be_code or os.path.lexists(what))


def _explain_text(text: str, as_json: bool) -> int:
    from ortdoctor.collect.log_text import clean

    return _explain_log([clean(text) + "\n"], as_json, is_quotation=True)


def _explain_file(path: str, as_json: bool) -> int:
    from ortdoctor.collect.log_text import pieces
    from ortdoctor.collect.recognise import refuse_if_misplaced

    refuse_if_misplaced(path, "explain")
    return _explain_log(pieces(path), as_json)


def _explain_log(pieces: Iterable[str], as_json: bool, *, is_quotation: bool = False) -> int:
    from ortdoctor.collect.pasted_text import pasted_pieces
    from ortdoctor.diagnose.pasted_log import diagnose_log
    from ortdoctor.output.log import render_log, render_log_json

    report = diagnose_log(pasted_pieces(pieces), is_quotation=is_quotation)
    show(render_log_json(report) if as_json else render_log(report, style_for(sys.stdout)))
    return 0 if report.groups else 3
