"""How findings name libraries and their folders."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.snapshot.linking import LibraryCopy
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed


def product_names(names: Sequence[str]) -> list[str]:
    """ "CUDA 12" for several of its libraries, a title for one, and for the rest a file's name."""
    libraries = [nvidia_library(name) for name in names]
    cuda = {
        library.title: library.major
        for library in libraries
        if library and library.family == "cuda"
    }
    major = next(filter(None, cuda.values()), "")
    has_cudnn = any(
        library and library.family == "cudnn" and "cudnn_" not in name
        for name, library in zip(names, libraries, strict=True)
    )
    products = []
    for name, library in zip(names, libraries, strict=True):
        if library is None:
            products.append(name)
        elif library.family == "cudnn" and "cudnn_" in name:
            if not has_cudnn:  # its parts go with it, and are named only where they are alone
                products.append(name)
        elif library.family == "driver":
            products.append("the NVIDIA driver's library")
        elif library.family == "cuda" and (len(cuda) > 1 or library.component == "cudart"):
            products.append(f"CUDA {major}".strip())
        elif library.family == "cuda":
            products.append(f"{library.title} of CUDA {major}" if major else library.title)
        else:
            products.append(f"{library.title} {library.major or ''}".strip())
    return list(dict.fromkeys(products))


def with_owner(snapshot: Snapshot, copy: LibraryCopy) -> str:
    return f"{copy.name} ({copy.owner or shortened(snapshot, folder_of(copy.path))})"


def folder_pattern(folders: Sequence[str]) -> str:
    """nvidia/*/lib, for folders that differ in that one name."""
    leaves = {base_name(folder) for folder in folders}
    parents = {folder_of(folder_of(folder)) for folder in folders}
    if len(folders) > 1 and len(leaves) == len(parents) == 1:
        slash = folders[0][-len(base_name(folders[0])) - 1]
        return slash.join((*parents, "*", *leaves))
    return listed(folders)
