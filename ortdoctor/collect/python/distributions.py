"""Installed distributions, and whether ORT's files are as their RECORD says."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.facts.snapshot.python import AddOn, Distribution, FileFault, OrtDistribution, Release
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.files import Files

# An interrupted pip leaves folders whose names start with a tilde.
_FOLDER = re.compile(r"(?P<name>[^-~][^-]*)-(?P<version>[^-]+?)(-py[\d.]+)?\.(dist|egg)-info")
_BEARS_ON_ORT = re.compile(
    r"(onnx|ort-|nvidia-|tensorrt|openvino|cuda-|cupy|pyqt|pyside|tensorflow|msvc).*|numpy|torch|pip"
)
_LEAST_ORT = re.compile(r"^Requires-Dist: onnxruntime[\w-]* *\(?>= *([\d.]+)\)?$", re.MULTILINE)
_LONGEST_HEADERS = 1 << 17
_MOST_FAULTS = 50


class Installed(NamedTuple):
    distribution: Distribution
    metadata: str  # the .dist-info folder


class Recorded(NamedTuple):
    path: str
    digest: str
    size: int | None


def normalised(name: str) -> str:
    return re.sub(r"[_.]+", "-", name).lower()


def installed_in(files: Files, search_path: Iterable[str]) -> Iterator[Installed]:
    """Only those that bear on ORT, since each costs a file to read."""
    for location in search_path:
        by_name: dict[str, list[Installed]] = {}
        for installed in _described_in(files, location):
            by_name.setdefault(installed.distribution.name, []).append(installed)
        for same in by_name.values():
            yield _last_copied(files, same) if len(same) > 1 else same[0]
        if "numpy" not in by_name and (numpy := _numpy_without_metadata(files, location)):
            yield numpy


def _last_copied(files: Files, same: list[Installed]) -> Installed:
    """pip's --target --upgrade, and a copy over another tree, leave old metadata behind."""
    last = min(same, key=lambda each: _misfit(files, each))
    others = {each.distribution.version for each in same} - {last.distribution.version}
    return last._replace(distribution=replace(last.distribution, copied_over=tuple(sorted(others))))


def _numpy_without_metadata(files: Files, location: str) -> Installed | None:
    """Lambda layers and slim images are often pruned of every .dist-info."""
    folder = os.path.join(location, "numpy")
    source = files.read_text(os.path.join(folder, "version.py"))
    version = re.search(r"""^version\b[^=\n]*= ['"]([\w.+]+)['"]""", source, re.MULTILINE)
    return Installed(Distribution("numpy", version[1], location), folder) if version else None


def add_ons(files: Files, installed: Iterable[Installed]) -> Iterator[AddOn]:
    for distribution, metadata in installed:
        is_add_on = distribution.name.startswith(("onnxruntime-genai", "onnxruntime-extensions"))
        if is_add_on and (least := _LEAST_ORT.search(metadata_headers(files, metadata))):
            yield AddOn(distribution.name, distribution.version, least[1])


def all_installed_in(files: Files, search_path: Iterable[str]) -> Iterator[Installed]:
    """Less those that an earlier folder hides."""
    locations: dict[str, str] = {}
    for location in search_path:
        for release, entry in _metadata_in(files, location):
            if locations.setdefault(release.name, location) == location:
                yield _described(files, location, release, entry)


def releases_in(files: Files, search_path: Iterable[str]) -> Iterator[Release]:
    """All of them, from the names of folders alone, less those that an earlier folder hides."""
    hidden: set[str] = set()
    for location in search_path:
        here = dict.fromkeys(release for release, _ in _metadata_in(files, location))
        yield from (release for release in here if release.name not in hidden)
        hidden.update(release.name for release in here)


def metadata_headers(files: Files, dist_info: str) -> str:
    """The fields of a package's METADATA, without the description that follows them."""
    text = files.read_text(os.path.join(dist_info, "METADATA"), _LONGEST_HEADERS)
    return text.replace("\r", "").partition("\n\n")[0]


def _metadata_in(files: Files, location: str) -> Iterator[tuple[Release, str]]:
    for entry in files.listdir(location):
        if entry.endswith("-info") and (match := _FOLDER.fullmatch(entry)):
            yield Release(normalised(match["name"]), match["version"]), entry


def _described_in(files: Files, location: str) -> Iterator[Installed]:
    for release, entry in _metadata_in(files, location):
        if _BEARS_ON_ORT.fullmatch(release.name):
            yield _described(files, location, release, entry)


def _described(files: Files, location: str, release: Release, entry: str) -> Installed:
    metadata = os.path.join(location, entry)
    installer = files.read_text(os.path.join(metadata, "INSTALLER"), 100).strip()
    distribution = Distribution(release.name, release.version, location, installer or None)
    return Installed(distribution, metadata)


def _misfit(files: Files, installed: Installed) -> float:
    """The share of its recorded files that are not on disk at their size."""
    sized = [entry for entry in recorded_files(files, installed) if entry.size is not None]
    wrong = sum(files.size(entry.path) != entry.size for entry in sized)
    return wrong / len(sized) if sized else 1


def as_ort(files: Files, installed: Installed) -> OrtDistribution | None:
    """None unless it claims the onnxruntime folder. Only sizes are compared, which is quick."""
    distribution = installed.distribution
    if not distribution.name.startswith(("onnxruntime", "ort-")):
        return None
    record = list(recorded_files(files, installed, "onnxruntime/"))
    if not record:  # Debian's build, for one, keeps no RECORD
        return OrtDistribution(distribution) if distribution.name == "onnxruntime" else None
    # conda rewrites binaries after their RECORD is made.
    compare = distribution.installer != "conda"
    checked = (fault_of(files, entry, compare=compare) for entry in record)
    faults = sorted(filter(None, checked), key=lambda fault: "capi" not in fault.path)
    extensions = {entry.path for entry in record if is_extension(os.path.basename(entry.path))}
    wheel = files.read_text(os.path.join(installed.metadata, "WHEEL"))
    return OrtDistribution(
        distribution,
        faults=tuple(faults[:_MOST_FAULTS]),
        fault_count=len(faults),
        owns_extension=bool(extensions) and extensions.isdisjoint(f.path for f in faults),
        tags=tuple(re.findall(r"^Tag: (\S+)", wheel, re.MULTILINE)),
    )


def is_extension(name: str) -> bool:
    return name.startswith("onnxruntime_pybind11_state") and name.endswith((".so", ".pyd"))


def recorded_files(
    files: Files, installed: Installed, folder: str = "", tops: Collection[str] | None = None
) -> Iterator[Recorded]:
    """With `tops`, none unless one of its top folders or modules is among them."""
    text = files.read_text(os.path.join(installed.metadata, "RECORD"), 8 << 20)
    if tops is not None and set(re.findall(r"^\w+", text, re.MULTILINE)).isdisjoint(tops):
        return
    lines = (line for line in text.replace("\0", "").splitlines() if len(line) < 4096)
    for row in csv.reader(lines, quoting=csv.QUOTE_NONE):
        if len(row) == 3 and row[0].startswith(folder) and not row[0].endswith(".pyc"):
            path = os.path.join(installed.distribution.location, *row[0].split("/"))
            yield Recorded(path, row[1], int(row[2]) if row[2].isdecimal() else None)


def fault_of(
    files: Files, entry: Recorded, *, compare: bool = True, read_contents: bool = False
) -> FileFault | None:
    size = files.size(entry.path)
    if size is None:
        if files.is_dir(entry.path) and not entry.digest:
            return None  # conda lists folders, and links to them
        if entry.path.endswith(".py") and files.is_file(entry.path + "c"):
            return None  # slim images keep only the bytecode, which imports as well
        return (
            FileFault(entry.path, "missing", entry.size) if _is_absent(files, entry.path) else None
        )
    if compare and entry.size not in (None, size):
        if _was_signed_later(files, entry, size):
            return None
        return FileFault(entry.path, "size", entry.size, size)
    if read_contents and files.read_bytes(entry.path, 1) is None:
        return FileFault(entry.path, "unreadable", entry.size, size)
    if compare and read_contents and _differs(files, entry):
        return FileFault(entry.path, "content", entry.size, size)
    return None


def _was_signed_later(files: Files, entry: Recorded, size: int) -> bool:
    """Some wheels' DLLs are signed after their RECORD is made, which pads them to eight bytes."""
    if files.binary(entry.path).format != "pe":
        return False
    from ortdoctor.system.binaries.pe import pe_signature_size

    try:
        with open_regular(files.host_path(entry.path)) as stream:
            signature = pe_signature_size(stream, size)
    except OSError:
        return False
    return signature > 0 and 0 <= size - signature - (entry.size or 0) < 8


def _is_absent(files: Files, path: str) -> bool:
    """A file in a folder that may not be searched is not known to be missing."""
    try:
        os.stat(files.host_path(path))
    except PermissionError as error:
        files.unreadable[os.path.dirname(path)] = error.strerror or "Permission denied"
        return False
    except (OSError, ValueError):
        pass
    return True


def _differs(files: Files, entry: Recorded) -> bool:
    import base64
    import hashlib

    algorithm, _, expected = entry.digest.partition("=")
    if algorithm != "sha256":
        return False
    digest = hashlib.sha256()
    try:
        with open_regular(files.host_path(entry.path)) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    except OSError:
        return False
    # Some builders write hex, though the wheel format asks for base64.
    encoded = base64.urlsafe_b64encode(digest.digest()).decode()
    return expected.rstrip("=") not in (encoded.rstrip("="), digest.hexdigest())
