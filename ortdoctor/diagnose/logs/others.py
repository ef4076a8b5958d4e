"""Failures that another library raised, in words that ORT's failures use too."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.signatures.blame import ORT, last_marked, raiser
from ortdoctor.diagnose.signatures.scan import Hit, Hits
from ortdoctor.diagnose.signatures.symptom import Reader, Symptom

OTHER_LIBRARY = "other-library-fails"
_CLUES = {
    "anyone's failure": r": cannot open shared object file|DLL load failed while importing \w+:"
    r"|: undefined symbol:|not defined in file|' not found \(required by|\[WinError 1\d{2,3}\]"
    r"|Unable to load any of|Could not load library \w{0,3}cu|Could not locate cu"
    r"|is not found or cannot be"
    r"|out of memory|CUDA error:|cuDNN error:|CUDA failed with error|_ARRAY_API not found"
    r"|numpy\.dtype size changed|not compiled with CUDA",
    # A JVM names the library that it dies in. The system's own die on behalf of their callers.
    "frame of a JVM": r"Problematic frame: # C \[(?!lib(?:c|stdc\+\+|pthread|jvm)\.|ntdll|msvc"
    r"|libsystem|libc\+\+|ld-"
    r"|ucrt|vcrun|kernel|(?:lib)?(?:onnx|cu|nv|DirectML))([\w.+-]{1,60})\+0x",
}


def _read(hits: Hits) -> Iterator[Symptom]:
    for hit in hits["anyone's failure"]:
        name = raiser(hit)
        needs_ort = last_marked(hit.after.partition(")")[0]) == ORT and "requiredby" in hit.text
        if name not in (ORT, None) and not needs_ort:
            yield _from(name, hit)
    for hit in () if hits["ORT"] else hits["frame of a JVM"]:
        yield _from(hit.groups[0], hit)


def _from(name: str, hit: Hit) -> Symptom:
    return Symptom(
        f"this failure comes from {name}, not from ORT",
        (OTHER_LIBRARY,),
        (hit,),
        command="",
        advice=f"Mend the install of {name}, or ask its maintainers. Changing ORT will not help.",
        note=True,
    )


READER = Reader(_CLUES, _read)
