"""Which package installed a file, by the records of Python's installers and of conda."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ortdoctor.collect.python.distributions import Recorded, all_installed_in, recorded_files
from ortdoctor.facts.snapshot.python import Distribution, PythonFacts
from ortdoctor.system.files import Files

_LARGEST_CONDA_RECORD = 32 << 20


class Claim(NamedTuple):
    owner: Distribution
    entry: Recorded


def claims(files: Files, python: PythonFacts, tops: Collection[str]) -> dict[str, list[Claim]]:
    """By path, all the files of each package that has one of these top folders or modules."""
    from_conda = list(_conda_claims(files, python.prefix)) if python.kind == "conda" else []
    found = list(from_conda)
    for installed in all_installed_in(files, python.search_path):
        if from_conda and installed.distribution.installer == "conda":
            continue  # conda rewrites files after their RECORD is made, and keeps its own.
        if installed.distribution.installer == "conda":
            entries = [e._replace(digest="", size=None) for e in recorded_files(files, installed)]
        else:
            entries = list(recorded_files(files, installed, tops=tops))
        found += (Claim(installed.distribution, entry) for entry in entries)
    by_path: dict[str, list[Claim]] = {}
    for claim in found:
        by_path.setdefault(os.path.normpath(claim.entry.path), []).append(claim)
    return by_path


def _conda_claims(files: Files, prefix: str | None) -> Iterator[Claim]:
    if prefix is None:
        return
    folder = os.path.join(prefix, "conda-meta")
    for name in files.listdir(folder):
        if not name.endswith(".json"):
            continue
        try:
            package = json.loads(files.read_text(os.path.join(folder, name), _LARGEST_CONDA_RECORD))
            owner = Distribution(str(package["name"]), str(package["version"]), prefix, "conda")
            entries = [_conda_entry(prefix, each) for each in package["paths_data"]["paths"]]
        except (ValueError, LookupError, TypeError, AttributeError):
            continue  # A record that cannot be read vouches for nothing.
        yield from (Claim(owner, entry) for entry in entries if not entry.path.endswith(".pyc"))


def _conda_entry(prefix: str, listed: dict[str, str]) -> Recorded:
    """A file in which conda has written the prefix has a second checksum."""
    digest = listed.get("sha256_in_prefix")
    if digest is None and "prefix_placeholder" not in listed:
        digest = listed.get("sha256")
    is_file = listed.get("path_type") == "hardlink"
    path = os.path.join(prefix, *listed["_path"].split("/"))
    return Recorded(path, f"sha256={digest}" if digest and is_file else "", None)
