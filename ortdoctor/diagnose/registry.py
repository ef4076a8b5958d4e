"""Every rule, search and finding code, gathered from the modules of `rules` and `searches`."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache

from ortdoctor.diagnose import rules, searches
from ortdoctor.diagnose.rules.base import Code, Rule
from ortdoctor.diagnose.search import Search
from ortdoctor.support.errors import InputError


@cache
def _declared() -> list[object]:
    names: list[str] = []
    for package in (rules, searches):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        names += sorted(module.name for module in found)
    modules = map(importlib.import_module, names)
    return [value for module in modules for value in vars(module).values()]


@cache
def all_rules() -> tuple[Rule, ...]:
    return tuple(dict.fromkeys(value for value in _declared() if isinstance(value, Rule)))


@cache
def all_searches() -> tuple[Search, ...]:
    """By their order, and then as they are found."""
    found = dict.fromkeys(value for value in _declared() if isinstance(value, Search))
    return tuple(sorted(found, key=lambda search: search.order))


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
