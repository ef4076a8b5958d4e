"""Tells, word by word, whether the name of an option or variable says that its value is secret."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

Secrecy = Literal["secret", "maybe", "no"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These also end a longer word, as in PGPASSWORD.
_SECRET_ENDINGS = (
    "password", "passwords", "passwd", "passphrase", "passcode", "secret", "secrets", "token",
    "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey", "authorization",
)  # fmt: skip
_SHORT_FORMS = frozenset(("pass", "pwd", "pw", "pat", "auth", "creds"))
_BEFORE_A_SECRET_KEY = frozenset((
    "api", "access", "account", "app", "auth", "client", "decryption", "encryption", "licence",
    "license", "master", "private", "signing", "ssh", "storage", "subscription",
))  # fmt: skip
_BEFORE_A_PLAIN_KEY = frozenset((
    "cache", "config", "decoder", "encoder", "foreign", "partition", "past", "present", "primary",
    "public", "sort",
))  # fmt: skip
# A name that ends in one of these tells something about a secret, and does not hold it.
_DESCRIBING = frozenset((
    "count", "dir", "embeddings", "enable", "enabled", "error", "exception", "expiry", "file",
    "folder", "ids", "index", "len", "length", "limit", "mask", "method", "mode", "name", "path",
    "py", "required", "size", "sock", "timeout", "type", "types",
))  # fmt: skip
_WORKING_FOLDER = "PWD"


def words_of(name: str) -> list[str]:
    """Such as ["my", "api", "key"], for MY_API_KEY, myApiKey or my.api-key."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Secrecy:
    """`maybe` is for names such as `key`, which ORT and models use for ordinary values too."""
    words = words_of(name)
    if not words or words[-1] in _DESCRIBING or name == _WORKING_FOLDER:
        return "no"
    if any(word.endswith(_SECRET_ENDINGS) for word in words) or words[-1] in _SHORT_FORMS:
        return "secret"
    for before, word in zip(["", *words], words, strict=False):
        if word in ("key", "keys") and before not in _BEFORE_A_PLAIN_KEY:
            is_variable = name.isupper() and len(words) > 1
            return "secret" if before in _BEFORE_A_SECRET_KEY or is_variable else "maybe"
    return "maybe" if words[-1] in ("sig", "signature") else "no"


def names_a_secret(name: str) -> bool:
    return secrecy(name) == "secret"


def may_name_a_secret(name: str) -> bool:
    return secrecy(name) != "no"
