"""What macOS's loader says. Any library can be the subject, so the text must name ORT too."""

from ortdoctor.diagnose.signatures.symptom import signature

NEWER_THAN_SYSTEM = signature(
    r"built for mac ?OS (?:X )?[\d.]{1,10},? which is newer than running OS",
    "a library is built for a newer macOS than this one",
    "macos-too-old",
    advice="update macOS, or use an older release of ORT",
    only_with="onnxruntime",
)
OTHER_ARCHITECTURE = signature(
    r"mach-o file, but is an incompatible architecture|mach-o, but wrong architecture"
    r"|fat file, but missing compatible architecture",
    "a library is built for the other kind of Mac: Intel or Apple silicon",
    "wrong-architecture",
    only_with="onnxruntime",
)
NOT_SIGNED = signature(
    r"missing code signature in|code signature invalid",
    "a library's signature is missing or broken",
    "signature-invalid",
    advice="sign it again: codesign --force --sign - FILE",
    only_with="onnxruntime",
)
