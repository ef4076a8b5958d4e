"""Any failed call to a GPU library, as ORT's cuda_call.cc and rocm_call.cc word it.

The numbers that point to the install have their own signatures. The others come from a node.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.signatures.scan import Hits
from ortdoctor.diagnose.signatures.symptom import CHECK_MODEL, Reader, Symptom
from ortdoctor.facts.catalog.providers import CUDA

_ROCM = "ROCMExecutionProvider"
_LIBRARIES = {
    **dict.fromkeys(("CUDA", "cuDNN", "cuBLAS", "cuRAND", "cuFFT", "cuSPARSE"), CUDA),
    **dict.fromkeys(("HIP", "MIOpen", "rocBLAS", "hipBLAS"), _ROCM),
}
_CLUES = {f"call to {name}": rf"{name} failure (-?\d{{1,9}}):" for name in _LIBRARIES}
_AT_START = re.compile(r"expr=\w{0,20}(?:Create|SetDevice|GetDevice|SetStream)")


def _read(hits: Hits) -> Iterator[Symptom]:
    for name, provider in _LIBRARIES.items():
        for hit in hits[f"call to {name}"][:1]:
            summary = f"ORT got {name} error {hit.groups[0]}"
            causes = ("model-node-fails", "out-of-memory", "library-mixed")
            if _AT_START.search(hit.after):
                summary += " as the provider started"
                causes = ("gpu-unsupported", "driver-fails", "library-mixed")
            yield Symptom(summary, causes, (hit,), provider, CHECK_MODEL, vague=True)


READER = Reader(_CLUES, _read)
