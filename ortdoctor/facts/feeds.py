"""Holds what a program fed its model against what the model declares."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.facts.catalog.tensor_types import TYPES
from ortdoctor.facts.snapshot.program import ProgramError, TensorSpec
from ortdoctor.support.words import listed

_ELEMENT_TYPES = {name for name, _ in TYPES.values()}
# The values that explain failures, and tell nothing of anyone's data.
_TELLING = ("0", "1", "-1", str(-(2**31)), str(-(2**63)), str(2**63 - 1), "nan", "inf", "-inf")


def only_sign(number: str) -> str:
    if number in _TELLING:
        return number
    return "-N" if number.startswith("-") else "N"


def input_misfits(error: ProgramError) -> list[str] | None:
    """A sentence for each input that does not fit. None if the feed was not seen."""
    if error.feed is None or error.declared is None:
        return None
    declared = {each.name: each for each in error.declared}
    fed = {each.name for each in error.feed}
    misfits: list[str] = []
    for given in error.feed:
        if given.name in declared and _is_no_array(error, given, declared[given.name]):
            misfits.append(f"{given.name} has the type {given.type}, and must be a NumPy array")
        elif given.name in declared:
            misfits += _differences(given, declared[given.name])
        else:
            takes = listed(map(repr, declared), 6) or "none"
            misfits.append(f"the model has no input named {given.name!r}; it takes {takes}")
    for wanted in error.declared:
        if wanted.name not in fed and not wanted.is_optional:
            misfits.append(f"the model's input {wanted.name!r} is not given")
    return misfits


def _is_no_array(error: ProgramError, given: TensorSpec, wanted: TensorSpec) -> bool:
    """The binding converts some objects. An error with one of ORT's statuses came after that."""
    is_refused = error.text.startswith(("RuntimeError", "TypeError"))
    is_other = given.shape is None and given.type != "list"
    return is_refused and is_other and wanted.type in _ELEMENT_TYPES


def _differences(given: TensorSpec, wanted: TensorSpec) -> Iterator[str]:
    # ORT converts a list to the type that it needs, so only arrays are compared.
    if given.type != wanted.type and {given.type, wanted.type} <= _ELEMENT_TYPES:
        yield f"{given.name} is {given.type}, and the model wants {wanted.type}"
    # ORT gives an empty shape for a scalar and for an unknown rank, and checks neither.
    if given.shape is not None and wanted.shape and not _fits(given.shape, wanted.shape):
        has, takes = ", ".join(given.shape), ", ".join(size or "?" for size in wanted.shape)
        yield f"{given.name} has the shape [{has}], and the model wants [{takes}]"


def _fits(shape: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    if len(shape) != len(wanted):
        return False
    pairs = zip(shape, wanted, strict=True)
    return all(size == fixed for size, fixed in pairs if fixed.isdecimal())
