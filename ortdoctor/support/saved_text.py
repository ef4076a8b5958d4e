"""The text of a file that a person saved."""

from __future__ import annotations

import json

from ortdoctor.support.errors import InputError


def decoded(data: bytes, errors: str = "replace") -> str:
    """Windows PowerShell and Notepad write UTF-16 and byte order marks, which json tells apart."""
    return data.decode(json.detect_encoding(data), errors)


def read_saved(path: str, largest: int) -> bytes:
    try:
        with open(path, "rb") as stream:
            data = stream.read(largest + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if len(data) > largest:
        raise InputError(f"{path} is over {largest >> 20} MB, too large for a file of its kind")
    return data
