"""The options that say what to check, shared by `check`, `run` and `bundle`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

from ortdoctor.facts.settings import Settings
from ortdoctor.options.flags import FLAGS
from ortdoctor.options.project import Project, find_project, read_project

Command = TypeVar("Command", bound=Callable[..., Any])
Option = Callable[[Any], Any]


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # Windows' shells pass "C:\My App\", which they complete that way, as C:\My App".
        if os.name == "nt" and isinstance(value, str):
            value = value.removesuffix('"')
        return super().convert(value, param, ctx)


PATH = _Path(readable=False)  # for shell completion; we word our own errors


def _providers(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from ortdoctor.facts.catalog.providers import PROVIDERS

    return _completions(typed, [p.prefix.lower() for p in PROVIDERS if not p.remote])


def complete_codes(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from ortdoctor.diagnose.registry import all_codes

    return _completions(typed, list(all_codes()))


def _completions(typed: str, names: list[str]) -> list[str]:
    """For the last name of a list."""
    earlier, comma, last = typed.rpartition(",")
    return [earlier + comma + name for name in names if name.startswith(last.lower())]


def _project(ctx: click.Context, param: click.Parameter, path: str | None) -> Project:
    if path is not None and ctx.params["no_config"] and not ctx.resilient_parsing:
        raise click.UsageError("--config and --no-config exclude each other", ctx)
    if ctx.resilient_parsing or ctx.params["no_config"]:
        return Project()
    return find_project() if path is None else read_project(path)


_PROJECT_OPTIONS = (
    click.option(
        "--config",
        "project",
        type=PATH,
        metavar="FILE",
        callback=_project,
        help="Read [tool.ortdoctor] here, not in the nearest pyproject.toml.",
    ),
    click.option("--no-config", is_flag=True, is_eager=True, help="Read no pyproject.toml."),
)


def _option(name: str, hidden: bool) -> Option:
    flag, spelt = FLAGS[name], "--" + name.replace("_", "-")
    if flag.kind == "switch":
        return click.option(f"{spelt}/{flag.opposite}", default=None, help=flag.help, hidden=hidden)
    types = {"path": PATH, "paths": PATH, "number": click.FLOAT, "integer": click.INT}
    completers = {"require": _providers, "ignore": complete_codes}
    return click.option(
        spelt,
        type=types.get(flag.kind),
        multiple=flag.kind not in ("path", "number", "integer", "text"),
        metavar=flag.metavar,
        help=flag.help,
        hidden=hidden,
        shell_complete=completers.get(name),
    )


def check_options(*names: str, hidden: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Adds the named options to a command, or all of them. --help leaves out those `hidden`."""

    def decorate(command: Command) -> Command:
        options = [_option(name, name in hidden) for name in names or FLAGS]
        for option in reversed([*options, *_PROJECT_OPTIONS]):
            command = option(command)
        return command

    return decorate


def settings_from(target: str | None, values: dict[str, Any]) -> Settings:
    """`values` is all that click passed to the command."""
    given = {name: values[name] for name in FLAGS if values.get(name) not in (None, ())}
    usable = [name for name in FLAGS if name in values]
    params = click.get_current_context().params
    if params.get("command"):  # the user's own program is the target, and it has to run
        usable = [name for name in usable if name != "static"]
    elif "target" in params:
        usable.append("target")
    if target is not None:
        given["target"] = target
    project: Project = values["project"]
    return project.settings(given, usable)


def input_files(settings: Settings) -> Iterator[str]:
    """The files that no output may replace."""
    yield from filter(None, (settings.target, *settings.plugins))
    for model in settings.models:
        from ortdoctor.collect.model.reading import external_data
        from ortdoctor.collect.model.shrunk_files import shrunk_files

        yield from filter(None, (model.path, model.inputs, *external_data(model.path)))
        yield from shrunk_files(model.shrink) if model.shrink else ()
