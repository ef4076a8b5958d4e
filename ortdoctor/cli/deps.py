"""`ortdoctor deps`"""

from __future__ import annotations

from typing import Any

import click

from ortdoctor.cli.options import PATH, check_options, settings_from
from ortdoctor.cli.terminal import show
from ortdoctor.collect.host import working_folder
from ortdoctor.output.tree import render_tree, render_tree_json
from ortdoctor.support.saving import check_writable, write_whole
from ortdoctor.system.files import Files
from ortdoctor.system.loader.dependencies import dependencies_of


@click.command()
@click.argument("file", type=PATH)
@check_options("root", "env")
@click.option("--format", type=click.Choice(("text", "json")), help="[default: text]")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the tree here.")
@click.option("-v", "--verbose", is_flag=True, help="Add repeated requests and every folder.")
def deps(file: str, output: str | None, verbose: bool, **values: Any) -> int:
    """Show which file the loader picks for each dependency of FILE, and why.

    FILE is an ELF or PE program or library. Unlike ldd, this executes nothing. It exits with 1
    if a library is unresolved.
    """
    settings = settings_from(file, values)
    found = dependencies_of(file, settings.root, settings.environment, working_folder(Files()))
    as_json = values["format"] == "json"
    text = render_tree_json(found) if as_json else render_tree(found, verbose=verbose)
    if output is None or output == "-":
        show(text)
    else:
        check_writable(output, spare=found.host_paths)
        write_whole(output, text.encode("utf-8", "backslashreplace"))
    return found.exit_code
