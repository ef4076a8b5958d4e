"""Parts of a path, which may be from any system."""

import re


def base_name(path: str) -> str:
    return re.split(r"[\\/]", path)[-1]


def folder_of(path: str) -> str:
    return path[: -len(base_name(path)) - 1] if base_name(path) != path else ""
