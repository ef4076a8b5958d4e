"""Every rule and finding code, gathered from the modules of `ortdoctor.diagnose.rules`."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache

from ortdoctor.diagnose import rules
from ortdoctor.diagnose.rules.base import Code, Rule
from ortdoctor.support.errors import InputError


@cache
def _declared() -> list[object]:
    found = pkgutil.walk_packages(rules.__path__, f"{rules.__name__}.")
    modules = map(importlib.import_module, sorted(module.name for module in found))
    return [value for module in modules for value in vars(module).values()]


@cache
def all_rules() -> tuple[Rule, ...]:
    return tuple(dict.fromkeys(value for value in _declared() if isinstance(value, Rule)))


@cache
def all_codes() -> dict[str, Code]:
    codes = (value for value in _declared() if isinstance(value, Code))
    return {code.name: code for code in sorted(codes, key=lambda code: (code.layer, code.name))}


def find_code(name: str) -> Code:
    codes = all_codes()
    wanted = name.lower().replace("_", "-")
    if wanted in codes:
        return codes[wanted]
    import difflib

    close = difflib.get_close_matches(wanted, codes, 1)
    hint = f"Did you mean {close[0]}?" if close else "`ortdoctor explain` lists them"
    raise InputError(f"{name!r} is not a finding code. {hint}")
