"""The name of a C++ or Rust function as its source spells it, without its arguments.

The runtimes' own demanglers are native code, which the doctor never loads. The format is in the
Itanium C++ ABI, section 5.1.
"""

from __future__ import annotations

import re

_START = re.compile(r"_ZL?(N[rVKRO]*)?")
_LENGTH = re.compile(r"[LB]?([1-9]\d{0,3})")
_ABBREVIATIONS = {"St": "std", "Ss": "std::string", "Sa": "std::allocator"}
# The parts of a template's arguments. Some of them open a list, which an E closes.
_ARGUMENT_PART = re.compile(r"[ST][0-9A-Z]*_|S[a-z]|D[a-z]|L[a-z]n?\d+E|[A-Za-z]")
_OPENERS = ("I", "N", "J", "F")
_RUST_HASH = re.compile(r"h[0-9a-f]{16}")


def readable_name(symbol: str) -> str:
    """The symbol itself, unless all of its name is understood."""
    if symbol.startswith("_ZZ") and "Ul" in symbol:  # a lambda, after the function that holds it
        outer = readable_name(f"_Z{symbol[3:]}")
        return symbol if outer.startswith("_Z") else f"{outer}::lambda"
    start = _START.match(symbol)
    if start is None:
        return symbol
    is_nested, rest = bool(start[1]), symbol[start.end() :]
    parts: list[str] = []
    while not (is_nested and rest.startswith("E")):
        if length := _LENGTH.match(rest):
            name, after = _take(rest, length)
            if not rest.startswith("B"):  # an ABI tag, such as cxx11
                parts.append(name)
            rest = after
            if not is_nested:
                break
        elif rest[:2] in _ABBREVIATIONS:
            parts.append(_ABBREVIATIONS[rest[:2]])
            rest = rest[2:]
        elif parts and re.match("[CD][0-3]", rest):
            parts.append(parts[-1] if rest[0] == "C" else f"~{parts[-1]}")
            rest = rest[2:]
        elif parts and rest.startswith("I"):
            rest = _after_arguments(rest[1:])
        else:
            return symbol
    if len(parts) > 1 and _RUST_HASH.fullmatch(parts[-1]):
        parts.pop()
    return "::".join(part for part in parts if part != "_GLOBAL__N_1") or symbol


def _take(text: str, length: re.Match[str]) -> tuple[str, str]:
    end = length.end() + int(length[1])
    return text[length.end() : end], text[end:]


def _after_arguments(text: str) -> str:
    """Empty if they are not understood."""
    depth = 1
    while depth:
        if length := _LENGTH.match(text):
            text = _take(text, length)[1]
        elif part := _ARGUMENT_PART.match(text):
            depth += (part[0] in _OPENERS) - (part[0] == "E")
            text = text[part.end() :]
        else:
            return ""
    return text
