"""A command's --help with its options under headings, so that the usual ones come first."""

from __future__ import annotations

import click

_MAIN = "Options"
_GROUPS = {
    "With a model": ("model", "inputs", "dim", "time", "shrink", "rtol", "atol"),
    "To match your application": (
        "env",
        "preload",
        "option",
        "provider_option",
        "plugin",
        "probe_python",
    ),
    "Images and processes": ("root", "platform", "static", "pid", "no_ptrace"),
    "Limits and settings": ("ignore", "no_trials", "timeout", "deadline", "project", "no_config"),
    "Saving the report": ("format", "output", "also", "no_github"),
}


class GroupedHelp(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        title_of = {name: title for title, names in _GROUPS.items() for name in names}
        rows: dict[str, list[tuple[str, str]]] = {title: [] for title in (_MAIN, *_GROUPS)}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (row := param.get_help_record(ctx)):
                title = _MAIN if param.required else title_of.get(param.name or "", _MAIN)
                rows[title].append(row)
        for title, options in rows.items():
            if options:
                with formatter.section(title):
                    formatter.write_dl(options, col_max=26)
