"""NumPy's .npz files, without NumPy. Nothing is ever unpickled."""

from __future__ import annotations

import ast
import itertools
import math
import re
import zipfile
from typing import IO, Iterator, Mapping, NamedTuple

from .backend import STRING, Tensor
from .tensors import TYPES, width

_MAGIC = b"\x93NUMPY"
_LONGEST_HEADER = 10_000
_CODES = {f"{name[0]}{width(number)}": number for number, (name, _) in TYPES.items()}


class Header(NamedTuple):
    name: str
    element_type: int
    shape: tuple[int, ...]
    dtype: str  # such as "<f4"
    item_size: int
    by_column: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.item_size


def arrays(path: str) -> Iterator[tuple[Header, IO[bytes]]]:
    """Each header, with a stream at the start of its data. A ValueError says what is wrong."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                yield _header(re.sub(r"\.npy$", "", member.filename), stream), stream


def load(path: str) -> dict[str, Tensor]:
    return {head.name: _tensor(head, stream.read(head.size)) for head, stream in arrays(path)}


def save(path: str, tensors: Mapping[str, Tensor]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, (element_type, shape, data, _) in tensors.items():
            dtype = f"<{TYPES[element_type][0][0]}{width(element_type)}"
            if not isinstance(data, bytes):
                length = max([1, *map(len, data)])
                dtype = f"<U{length}"
                data = "".join(text.ljust(length, "\0") for text in data).encode("utf-32-le")
            header = repr({"descr": dtype, "fortran_order": False, "shape": tuple(shape)}).encode()
            header += b" " * (-(len(header) + 11) % 64) + b"\n"
            start = _MAGIC + b"\1\0" + len(header).to_bytes(2, "little")
            archive.writestr(name + ".npy", start + header + data)


def _header(name: str, stream: IO[bytes]) -> Header:
    start = stream.read(8)
    if len(start) < 8 or not start.startswith(_MAGIC):
        raise ValueError(f"{name!r} is not a NumPy array")
    length = int.from_bytes(stream.read(2 if start[6] == 1 else 4), "little")
    try:
        fields = ast.literal_eval(stream.read(min(length, _LONGEST_HEADER)).decode())
        dtype, shape, by_column = str(fields["descr"]), fields["shape"], fields["fortran_order"]
        if not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
        raise ValueError(f"the header of {name!r} is damaged") from None
    if dtype[1:2] == "O":
        raise ValueError(
            f"{name!r} holds pickled Python objects, which are never loaded; "
            "save text with .astype(str)"
        )
    text = re.fullmatch(r"[<>|]([US])([1-9]\d{0,8})", dtype)
    if text:
        size = int(text[2]) * (4 if text[1] == "U" else 1)
        return Header(name, STRING, tuple(shape), dtype, size, bool(by_column))
    if dtype[1:] not in _CODES:
        raise ValueError(f"{name!r} has the type {dtype}, which cannot be fed to a model")
    element_type = _CODES[dtype[1:]]
    return Header(name, element_type, tuple(shape), dtype, width(element_type), bool(by_column))


def _tensor(header: Header, data: bytes) -> Tensor:
    big_endian, size, shape = header.dtype[0] == ">", header.item_size, header.shape
    if not (big_endian or header.by_column or header.element_type == STRING):
        return Tensor(header.element_type, shape, data)
    starts: Iterator[int] = iter(range(0, len(data), size))
    if header.by_column:
        steps = [math.prod(shape[:axis]) * size for axis in range(len(shape))]
        offsets = ([index * step for index in range(n)] for n, step in zip(shape, steps))
        starts = map(sum, itertools.product(*offsets))
    items = (data[start : start + size] for start in starts)
    if header.element_type == STRING:
        wide = "utf-32-be" if big_endian else "utf-32-le"
        encoding = wide if header.dtype[1] == "U" else "utf-8"
        return Tensor(STRING, shape, [x.decode(encoding, "replace").rstrip("\0") for x in items])
    return Tensor(header.element_type, shape, b"".join(x[::-1] if big_endian else x for x in items))
