"""Apply a printed fix as its reader would: paste it into a shell, and run the doctor again."""

import dataclasses
import os
import re
from pathlib import Path

from uv import find_uv_bin

from fixtures.cache import cache_root
from fixtures.environments import conda_variables

INSTALLER = re.compile(r"\b(pip|conda|mamba|micromamba) (install|uninstall|remove|update)\b")
VARIABLE = re.compile(r"(export|unset) ")
NETWORK_SETTING = re.compile(r"PIP_|UV_|SSL_|CONDA_|.*_CA_BUNDLE|.*_proxy", re.IGNORECASE)


def commands_of(finding):
    """The fixes that are a pip, uv or conda command, or a variable."""
    commands = [fix["command"] for fix in finding["fixes"] if fix["command"]]
    return [line for line in commands if INSTALLER.search(line) or VARIABLE.match(line)]


def installer_variables():
    """What lets pip, uv and micromamba be found, and reach their indexes."""
    settings = {name: value for name, value in os.environ.items() if NETWORK_SETTING.match(name)}
    path = os.pathsep.join([str(Path(find_uv_bin()).parent), os.environ["PATH"]])
    return {**settings, **conda_variables(), "PATH": path, "PIP_COMPILE": "0"}


def after_fix(case, command):
    """The case as it is run from a shell in which the command has just succeeded."""
    if INSTALLER.search(command):
        assert str(cache_root()) not in command, f"this would change a shared fixture: {command}"
    env = {**installer_variables(), **case.env}
    shell = ["/bin/sh", "-c", f'{{ {command}\n}} >&2 && exec "$@"', "sh"]
    return dataclasses.replace(case, env=env, wrapper=[*shell, *case.wrapper])
