"""ORT's packages for Node, Java and .NET, which pick one of their builds as the program runs."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ortdoctor.collect.native.frameworks import managed_package
from ortdoctor.collect.native.machine import is_for_here, kind_of, own_kind
from ortdoctor.facts.snapshot.native import AbsentBuild
from ortdoctor.system.files import Files

_BUILD = re.compile(
    r"(?P<npm>.*/onnxruntime-node)/bin/napi-v\d+/[^/]+/[^/]+/[^/]+"
    r"|(?P<jar>.*/ai/onnxruntime)/native/[^/]+/[^/]+"
    r"|(?P<dotnet>.*)/runtimes/[^/]+/native/[^/]+"
)


def absent_build(files: Files, top: str, copies: Sequence[str]) -> AbsentBuild | None:
    """None if any copy suits this machine, or if `top` already picks a platform in the package."""
    packages = [_package_of(files, path) for path in copies]
    if not packages or any(is_for_here(files, path) for path in copies):
        return None
    if any(package is None or len(package) < len(top) for package in packages):
        return None
    offered = dict.fromkeys(" ".join(filter(None, kind_of(files, path))) for path in copies)
    wanted = " ".join(filter(None, own_kind(files)))
    return AbsentBuild(packages[0] or top, wanted, tuple(offered))


def _package_of(files: Files, library: str) -> str | None:
    found = _BUILD.fullmatch(library.replace("\\", "/"))
    if found is None or found.lastgroup is None:
        return None
    package = library[: found.end(found.lastgroup)]
    is_nupkg = found.lastgroup == "dotnet" and managed_package(files, package) is None
    # Such a package is often meant for one system, and a Mac application's program lies elsewhere.
    return None if is_nupkg or ".app/Contents/" in found[0] else package
