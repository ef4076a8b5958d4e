"""How to link ORT so that it can load its providers, for each kind of build."""

from __future__ import annotations

import re
import shlex

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step

_CMAKE = """\
add_library(onnxruntime SHARED IMPORTED)
set_target_properties(onnxruntime PROPERTIES {location})
target_link_libraries(app PRIVATE onnxruntime)  # and no onnxruntime_providers_*"""

# srcs and cc_import would link every library, or put a link to ORT alone in a folder of its own.
_BAZEL = """\
cc_binary(
    name = "app",
    data = ["@onnxruntime//:libraries"],  # a filegroup of all of lib/; not in srcs or deps
    additional_linker_inputs = ["@onnxruntime//:lib/libonnxruntime.so"],
    linkopts = [
        "$(location @onnxruntime//:lib/libonnxruntime.so)",
        "-Wl,-rpath,$$ORIGIN/app.runfiles/onnxruntime/lib",
    ],
)"""


def relink_fixes(snapshot: Snapshot, library: str, folder: str) -> list[Fix]:
    """`library` is ORT's file name in `folder`, which holds its providers too."""
    if snapshot.target.platform.system == "windows":
        location = 'IMPORTED_IMPLIB "${ORT}/lib/onnxruntime.lib"'
        return [
            Fix("link onnxruntime.lib alone, and copy the providers' DLLs beside onnxruntime.dll"),
            Fix("with CMake", code=_CMAKE.format(location=location)),
        ]
    path = f"{folder}/{library}"
    words = [path, f"-Wl,-rpath,{folder}"]
    escaped = re.sub(r'[\\"$;]', r"\\\g<0>", path)
    return [
        Fix(
            "link ORT alone, from the folder that holds its providers",
            code=f"cc ... {shlex.join(words)}",
        ),
        Fix("with CMake", code=_CMAKE.format(location=f'IMPORTED_LOCATION "{escaped}"')),
        bazel_fix(),
    ]


def bazel_fix() -> Fix:
    return Fix("with Bazel, ship the providers as data", code=_BAZEL)


def download_fix(snapshot: Snapshot, provider: str, folder: str) -> Fix:
    runtime, version = snapshot.runtime, snapshot.ort_version
    is_nvidia = providers.describe(provider).library in ("cuda", "tensorrt")
    if runtime and runtime.package == "onnxruntime-node" and is_nvidia:
        words = ("npm", "rebuild", "--ignore-scripts=false", "onnxruntime-node")
        return Fix(
            "let the package's install script download them, which needs the network",
            steps=(Step("run", words=words, environment=("ONNXRUNTIME_NODE_INSTALL=true",)),),
        )
    release = f"ORT {version}" if version else "ORT"
    return Fix(f"copy them into {folder}, from the package that this {release} came in")
