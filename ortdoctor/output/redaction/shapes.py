"""How private text is recognised by its shape, and which names are too ordinary to hunt for."""

from __future__ import annotations

import re
from typing import Literal

from ortdoctor.facts.catalog.providers import PROVIDERS

Kind = Literal["user", "home", "host", "secret", "id"]

SHORTEST_SECRET = 6

_NAME_PART = r"""[^\s\\/:;,"`<>|*?=()\[\]']+"""
_NAME = rf"{_NAME_PART}(?:'\w{_NAME_PART})?"  # O'Brien
_EMAIL = r"[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,6}(?!so\b|dll\b)[a-z]{2,12}"
# A shell's prompt from any machine: ada@box:~/x$, [ada@box x]$, ada@box x % or ada@box MINGW64.
_BEFORE_PROMPT = r"(?<![^\s\[(])"
_AFTER_PROMPT = r"(?=: ?[~/]|:[^\s:]{0,100}[$#]|(?: [^\s\]]{1,100})?\]? ?[$#%>](?:\s|$)| MINGW)"
_TOKENS = r"""
    gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | glpat-[\w-]{16,} | hf_[A-Za-z0-9]{30,}
    | sk-[\w-]{20,} | [sr]k_live_\w{16,} | (?:AKIA|ASIA)[A-Z0-9]{16} | xox[abeprs]-[\w-]{10,}
    | AIza[\w-]{30,} | pypi-AgE[\w-]{20,} | npm_[A-Za-z0-9]{30,} | nvapi-[\w-]{20,}
    | ya29\.[\w-]{20,} | dckr_pat_[\w-]{20,} | dapi[0-9a-f]{32}
    | eyJ[\w-]{8,2000}\.[\w-]{8,8000}\.[\w-]{8,}
"""

# In each, the one group is the private part.
_SHAPES: tuple[tuple[Kind, str], ...] = (
    ("secret", r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.+?)(?=-----END|\Z)"),
    ("secret", r"://([^\s/]{1,500})@"),
    ("secret", r"://([\w.%-]{1,100}:(?!\d+/)[^\s@]{1,200})@"),  # a password with a slash
    ("secret", r"hooks\.slack\.com/\w+/([\w/]{20,})"),
    ("secret", rf"(?x)(?:(?<![A-Za-z0-9])|(?<=%2F))({_TOKENS})"),
    ("secret", r"/t/([A-Za-z]{2}-[0-9a-f-]{20,})"),  # a conda channel's token
    ("secret", r"(?:[Bb]earer|(?i:authorization)[\"']?[:=] *[\"']?\w+) +([\w.~+/=-]{8,})"),
    ("secret", r"(?i)\bcookie: ?([\w.-]+=[^\n\"']{1,4000})"),
    ("secret", r"\bcurl [^\n]{0,500}?(?:-u|--user) [\"']?([^\s:]+:[^\s\"']+)"),
    ("secret", r"""\b(?:login|sshpass) (?:[^\n]{0,500}? )??-p ?["']?([^\s"']+)"""),
    ("secret", r"""\bmysql\w* (?:[^\n]{0,500}? )??-p["']?([^\s"']+)"""),
    ("secret", r"""(?i)[?&](?:sig|key|code|auth)=([^\s"'&]+)"""),
    ("id", r"(?:GPU|MIG)-([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{1,12}){0,4})"),
    ("id", r"(?i)serial(?:[ _]number)?\s{0,60}[:=] ?(\w*\d{4}\w*)"),
    ("host", r"(?i)hostname ?[=:] ?([\w.-]*\w)"),
    ("host", r"(?<![\w\\:.)-])\\{2,4}(\w[\w.-]*)\\"),  # a network share's server
    ("host", r"(?:\?\\+UNC\\+|smb-share:server=|sftp:host=)(\w[\w.-]*)"),
    ("host", r"OneDrive - ([^\\/:;\"\n]{0,100}\w)(?=[\\/;]|\Z)"),  # the employer's name
    ("user", rf"{_BEFORE_PROMPT}([\w.-]+)@[\w.-]+{_AFTER_PROMPT}"),
    ("host", rf"{_BEFORE_PROMPT}[\w.-]+@([\w.-]+){_AFTER_PROMPT}"),
    ("user", rf"(?<![\w.+-])({_EMAIL})(?![\w.]?\w)"),
    ("user", rf"""(?i)[\\/]users[\\/]+({_NAME}(?: {_NAME}){{1,3}})(?=[\\/;"']|:/|\Z)"""),
    ("user", rf"[\\/](?:home[s\d]*|(?i:users))[\\/]+({_NAME})(?<!\.)"),
    ("user", rf"(?<![\w.-])(?:/run)?/media/({_NAME})/"),
    ("user", r"(?:pytest-of-|_bazel_|,user=|%2Fhome%2F)([\w.-]*\w)"),
)  # fmt: skip
SHAPES = tuple((kind, re.compile(pattern)) for kind, pattern in _SHAPES)

# What stands where a user's name would, and is none.
NOBODY = re.compile(
    r"public|default|all users|shared|linuxbrew|\.+|.*\.(so[.\d]*|dll|pyd|exe|py|onnx)",
    re.IGNORECASE,
)

_ORDINARY = """
    aarch admin administrator alpine amd anaconda app arm azure bin build builder cache capi centos
    cli code compat conda container core cpp cublas cudart cudnn cufft curand data debian default
    demo desktop dev device dist dll docker driver env error etc exe fedora file files gcc git glibc
    gnu gpu guest home host include input install intel jetson lib library libs linux local
    localhost mac macos main mamba microsoft miniconda mnt model models musl node none numpy nvidia
    nvrtc onnx onnxruntime opt ort output packages path pip program project provider providers
    python redacted root run runner runtime sbin secret server service session share shared site
    src stubs sys system temp test tmp tools torch ubuntu unknown user users usr var venv version
    win windows wine work worker workspace wsl
"""
_ORDINARY_WORDS = frozenset(
    (*_ORDINARY.split(), *(name.lower() for p in PROVIDERS for name in (p.prefix, p.title)))
)


def is_ordinary(name: str) -> bool:
    """Whether it also occurs in paths and messages that are nobody's: lib, cuda12, 9.20, x86."""
    bare = name.lower().strip("0123456789._-")
    return len(bare) < 3 or bare in _ORDINARY_WORDS


def is_plain(value: str) -> bool:
    """A version or ordinary words, which must survive even if they are someone's password."""
    if value.isdigit() or re.search(r"[\da-f]{8}", value):
        return False
    parts = re.split(r"[-_.]", value.lower())
    return is_ordinary(value) or all(part in _ORDINARY_WORDS for part in parts)
