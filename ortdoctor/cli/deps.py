"""`ortdoctor deps`"""

from __future__ import annotations

import json
import os
from contextlib import ExitStack
from typing import Any

import click

from ortdoctor.cli.options import PATH, check_options, settings_from
from ortdoctor.cli.terminal import show
from ortdoctor.collect.host import working_folder
from ortdoctor.collect.native.main_binary import main_binary
from ortdoctor.collect.native.subject import is_archive
from ortdoctor.collect.variables import target_environment
from ortdoctor.output.safe import plain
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

    FILE is an ELF, PE or Mach-O program or library, or a folder or archive that holds ORT.
    Unlike ldd, this executes nothing. It exits with 1 if a library is unresolved.
    """
    settings = settings_from(file, values)
    here, as_json = working_folder(Files()), values["format"] == "json"
    path = os.path.join(here, file)
    with ExitStack() as stack:
        folder = None
        if not settings.root and (os.path.isdir(path) or is_archive(Files(), path)):
            path = os.path.normpath(path)
            file, folder = stack.enter_context(main_binary(path, target_environment(settings)))
        found = dependencies_of(file, settings.root, settings.environment, here)
    text = render_tree_json(found) if as_json else render_tree(found, verbose=verbose)
    if folder:  # paths are spelt as if an archive were a folder
        old, new = (json.dumps(x)[1:-1] if as_json else plain(x) for x in (folder, path))
        text = text.replace(old, new)
    if output is None or output == "-":
        show(text)
    else:
        check_writable(output, spare=(path, *found.host_paths))
        write_whole(output, text.encode("utf-8", "backslashreplace"))
    return found.exit_code
