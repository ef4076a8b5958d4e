"""Parses TOML on every Python that the doctor supports."""

from __future__ import annotations

import re
import sys
from typing import Any

from ortdoctor.support.errors import InputError


def parse_toml(text: str, path: str) -> dict[str, Any]:
    # The import is slow, and a healthy check seldom needs it.
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(re.sub(r"\r+\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def table_at(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The table under these nested keys. It is empty if there is none."""
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document
