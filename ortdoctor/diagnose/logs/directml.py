"""DirectML's errors. ORT gives each as a source file and an HRESULT, in Windows' language.

The file tells whether the provider was starting or running a node, and the number tells why.
"""

from __future__ import annotations

import re

from ortdoctor.diagnose.signatures.scan import Hits
from ortdoctor.diagnose.signatures.symptom import Symptom, check_command

_DIRECTML = "DmlExecutionProvider"
CLUES = {
    "DirectML starts": r"dml_provider?_factory\.c|dml_helpers\.cpp|append DML execution provider",
    "DirectML's HRESULT": r"tid\(\w{1,8}\) ([8C][0-9A-F]{7})",
}
_UPDATE = (
    "Update the graphics driver, and ship the DirectML.dll that came with ORT beside the program."
)
_OTHER_ADAPTER = "Give the device_id of a real GPU, counted from 0, and install its driver."
_NO_SUCH_ADAPTER = ("there is no such adapter", "no-device devices-hidden", _OTHER_ADAPTER)
_TOO_OLD = "directml-too-old no-device"
# As in winerror.h. Each call that may give one is in ORT's dml_provider_factory.cc.
_AT_START = {
    "887A0002": _NO_SUCH_ADAPTER,
    "80070057": _NO_SUCH_ADAPTER,
    "C0262002": ("the adapter is Windows' software renderer", "no-device", _OTHER_ADAPTER),
    "887A0004": ("the driver or DirectML.dll is too old (887A0004)", _TOO_OLD, _UPDATE),
    "80004002": ("DirectML.dll or Direct3D 12 lacks an interface", _TOO_OLD, _UPDATE),
    "8007007E": ("DirectML.dll or a DLL of Direct3D is absent", "library-missing", _UPDATE),
    "887E0003": ("Direct3D 12's own DLLs do not fit each other", "library-mixed", _UPDATE),
    "887A002D": (
        "a debug build needs Direct3D's debug layer",
        "library-missing",
        "Install Windows' optional feature Graphics Tools, or use a release build of ORT.",
    ),
}
_UNKNOWN = ("", "no-device directml-too-old out-of-memory", _UPDATE)
# These mean the same at any stage, and have signatures.
_AT_ANY_STAGE = re.compile("887A000[567]|887A0020|8007000E")


def failed_start(hits: Hits) -> Symptom | None:
    starts = [hit for hit in hits["DirectML starts"] if "[I:" not in hit.before[-30:]]
    if not starts:
        return None
    later = (hit for hit in hits["DirectML's HRESULT"] if hit.offset > starts[0].offset)
    number = next((hit.groups[0].upper() for hit in later), "")
    is_failure = re.search(r"(?i)error|exception|fail", starts[0].before + starts[0].after)
    if _AT_ANY_STAGE.match(number) or not is_failure:
        return None
    why, causes, advice = _AT_START.get(number, _UNKNOWN)
    summary = "DirectML does not start" + (f": {why}" if why else " on this graphics adapter")
    command = check_command(_DIRECTML)
    return Symptom(summary, tuple(causes.split()), (starts[0],), _DIRECTML, command, advice)
