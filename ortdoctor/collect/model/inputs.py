"""What to feed a model: the user's arrays held against its inputs, or shapes to generate."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ortdoctor.collect.model.reading import Declared, read_arrays
from ortdoctor.facts.catalog.tensor_types import TYPES, type_name, width
from ortdoctor.facts.snapshot.model import Feed, ModelFacts
from ortdoctor.support.errors import InputError
from ortdoctor.support.words import listed

LARGEST = 2 << 30  # bytes, for all inputs together
_SEQUENCE, _PICTURE, _CHANNELS, _SOUND = 8, 64, 3, 16000
_OTHER_LENGTHS = (512, 1)
_DERIVED = re.compile(r"\+|^total_")
_HOW_TO_SAVE = 'numpy.savez(path, **{"name": array})'


def with_generated(
    facts: ModelFacts, inputs: Sequence[Declared], asked: Mapping[str, int]
) -> ModelFacts:
    sizes: dict[str, int] = {}
    feeds = [
        Feed(each.name, each.element_type, _chosen_shape(each, inputs, asked, sizes))
        for each in inputs
        if each.element_type in TYPES and not each.is_optional
    ]
    if sum(math.prod(feed.shape) * width(feed.element_type) for feed in feeds) > LARGEST:
        raise InputError("--model: its inputs would take over 2 GB; make them smaller with --dim")
    return replace(facts, feeds=tuple(feeds), dimensions=sizes, unfed=_unfed(inputs))


def other_sizes(inputs: Sequence[Declared], asked: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """For a model that refuses the usual ones: one long item, as a window of sound is, and then
    the least of everything."""
    axes = []  # the name of each free size, and whether it is the length of an item
    for each in inputs:
        if not each.shape or each.element_type not in TYPES or each.is_optional:
            continue
        for axis, size in enumerate(each.shape):
            if isinstance(size, str) and not _DERIVED.search(size):
                axes.append((each.free_name(axis), 0 < axis == len(each.shape) - 1))
    lengths = {name for name, is_last in axes if is_last}
    for length in _OTHER_LENGTHS:
        yield {name: length if name in lengths else 1 for name, _ in axes} | dict(asked)


def _unfed(inputs: Sequence[Declared]) -> tuple[str, ...]:
    return tuple(x.name for x in inputs if x.element_type not in TYPES and not x.is_optional)


def _chosen_shape(
    each: Declared, inputs: Sequence[Declared], asked: Mapping[str, int], sizes: dict[str, int]
) -> tuple[int, ...]:
    named = {size for other in inputs for size in other.shape or ()}

    def size_of(name: str, axis: int) -> int:
        if name not in sizes:
            terms = [term.strip() for term in name.split("+")]
            own = name.removeprefix("total_")
            if own != name and {own, f"past_{own}"} <= named:  # a decoder with a cache
                terms = [own, f"past_{own}"]
            if name in asked:
                sizes[name] = asked[name]
            elif len(terms) > 1:  # as in "past_sequence_length + 1"
                sizes[name] = sum(int(x) if x.isdecimal() else size_of(x, axis) for x in terms)
            else:
                sizes[name] = _usual_size(name, axis, each, inputs)
        return sizes[name]

    shape = enumerate(each.shape or ())
    return tuple(x if isinstance(x, int) else size_of(each.free_name(i), i) for i, x in shape)


def _usual_size(name: str, axis: int, each: Declared, inputs: Sequence[Declared]) -> int:
    """A guess at what the model can take: a picture of one pixel survives no convolution."""
    shape = each.shape or ()
    # A vector beside a table most likely has a value for each row.
    leads = [x.shape[0] for x in inputs if x.shape and len(x.shape) > 1]
    if re.search("(?i)batch", name) or (axis == 0 and shape[0] in leads):
        return 1
    if re.search("(?i)channel|^c$", name):
        return _CHANNELS
    if re.search("(?i)samples", name) and axis > 0 and axis == len(shape) - 1:
        return _SOUND
    is_picture = len(shape) == 4 and _CHANNELS in (shape[1], shape[3])
    return _PICTURE if is_picture or re.search("(?i)height|width|^[hw]$", name) else _SEQUENCE


def with_given(facts: ModelFacts, inputs: Sequence[Declared], path: str) -> ModelFacts:
    sizes: dict[str, int] = {}
    given = {array.name: array for array in read_arrays(path)}
    try:
        names = [each.name for each in inputs if not each.is_optional]
        if unknown := [name for name in given if name not in (each.name for each in inputs)]:
            takes = listed(map(repr, names), 20) or "none"
            if re.fullmatch(r"arr_\d+", unknown[0]):
                takes += f". Save the arrays by name: {_HOW_TO_SAVE}"
            raise ValueError(f"the model has no input named {unknown[0]!r}; it takes {takes}")
        for each in inputs:
            if each.name in given:
                given[each.name] = _with_dimensions(each, given[each.name], sizes)
            elif each.name in names and each.element_type in TYPES:
                raise ValueError(f"it lacks the model's input {each.name!r}")
    except ValueError as error:
        raise InputError(f"--inputs {path}: {error}") from None
    return replace(facts, feeds=tuple(given.values()), dimensions=sizes, unfed=_unfed(inputs))


def _with_dimensions(each: Declared, array: Feed, sizes: dict[str, int]) -> Feed:
    """Also adds its free sizes to `sizes`."""
    names = [""] * len(array.shape)
    for axis, size in _free_sizes(each, array).items():
        names[axis] = each.free_name(axis)
        # ORT lets inputs disagree on a named size, so both are shown.
        if sizes.setdefault(names[axis], size) != size:
            names[axis] = f"{each.name}:{axis}"
            sizes[names[axis]] = size
    return replace(array, dimensions=tuple(names))


def _free_sizes(each: Declared, array: Feed) -> dict[int, int]:
    if array.element_type != each.element_type:
        wanted = type_name(each.element_type) if each.element_type else "what is not a tensor"
        has = type_name(array.element_type)
        raise ValueError(f"{each.name!r} has the type {has}, and the model takes {wanted}")
    if each.shape is None:
        return {}
    pairs = list(enumerate(zip(each.shape, array.shape, strict=False)))
    is_off = any(isinstance(size, int) and size != got for _, (size, got) in pairs)
    # ORT lets a value of any shape in where a scalar is declared.
    if is_off or (each.shape and len(each.shape) != len(array.shape)):
        takes = ", ".join(str(size) or "?" for size in each.shape)
        has = str(list(array.shape))
        raise ValueError(f"{each.name!r} has the shape {has}, and the model takes [{takes}]")
    return {axis: got for axis, (size, got) in pairs if isinstance(size, str)}
