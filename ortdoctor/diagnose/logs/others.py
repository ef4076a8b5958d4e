"""Failures that another library raised, in words that ORT's failures use too."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.signatures.blame import ORT, last_marked, raiser
from ortdoctor.diagnose.signatures.scan import Hits
from ortdoctor.diagnose.signatures.symptom import Reader, Symptom

OTHER_LIBRARY = "other-library-fails"
_CLUES = {
    "anyone's failure": r": cannot open shared object file|DLL load failed while importing \w+:"
    r"|: undefined symbol:|not defined in file|' not found \(required by|\[WinError 1\d{2,3}\]"
    r"|Unable to load any of|Could not load library \w{0,3}cu|Could not locate cu"
    r"|is not found or cannot be"
    r"|out of memory|CUDA error:|cuDNN error:|CUDA failed with error|_ARRAY_API not found"
    r"|numpy\.dtype size changed|not compiled with CUDA",
}


def _read(hits: Hits) -> Iterator[Symptom]:
    for hit in hits["anyone's failure"]:
        name = raiser(hit)
        needs_ort = last_marked(hit.after.partition(")")[0]) == ORT and "requiredby" in hit.text
        if name not in (ORT, None) and not needs_ort:
            yield Symptom(
                f"this failure comes from {name}, not from ORT",
                (OTHER_LIBRARY,),
                (hit,),
                command="",
                advice=f"Mend the install of {name}, or ask its maintainers. Changing ORT will not "
                "help.",
                note=True,
            )


READER = Reader(_CLUES, _read)
