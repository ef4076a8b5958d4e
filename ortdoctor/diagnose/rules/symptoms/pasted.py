"""The codes that only a pasted log gives."""

from ortdoctor.diagnose.rules.base import Code, Layer

NO_BUILD_AVAILABLE = Code(
    "no-build-available",
    Layer.PACKAGE,
    "no build of ORT fits this Python or platform",
    """An installer found no ORT to install. ORT has no source distribution, so pip and uv can take
    only a wheel that was built for this Python, system, processor and C library.

    The usual causes are a Python that is too new or too old for the release that is pinned, a
    32-bit Python, Alpine's musl, an old glibc or macOS, and onnxruntime-gpu on macOS or Arm.
    `ortdoctor advise` names a release that fits, or says why there is none.""",
)
HARMLESS_MESSAGE = Code(
    "harmless-message",
    Layer.UNEXPLAINED,
    "a warning that does not stop ORT",
    """ORT prints some warnings on healthy machines. They are often the last thing on the screen
    when something else goes wrong, and are then taken for the cause. The finding says what the
    warning means, and when it does matter.

    To hide warnings, call `onnxruntime.set_default_logger_severity(3)`.""",
)
OTHER_LIBRARY_FAILS = Code(
    "other-library-fails",
    Layer.UNEXPLAINED,
    "another library raised this error",
    """PyTorch, TensorFlow, OpenCV and others load the same libraries as ORT, and fail in the same
    words. In this log the last traceback frame or error prefix before the message is theirs.
    A mention of ORT elsewhere in the log does not make it ORT's failure.""",
)
