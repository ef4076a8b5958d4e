"""Finds out why ONNX Runtime falls back to the CPU or crashes.

The names in `__all__` are the public interface. Each is imported when it is first used.
"""

TYPE_CHECKING = False  # type checkers know the name, and importing `typing` takes time
if TYPE_CHECKING:
    from ortdoctor.api import check, format_report
    from ortdoctor.facts.report import Finding, Report
    from ortdoctor.support.errors import InputError
    from ortdoctor.support.version import __version__
else:
    _HOMES = {
        "Finding": "facts.report",
        "InputError": "support.errors",
        "Report": "facts.report",
        "__version__": "support.version",
        "check": "api",
        "format_report": "api",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = ["Finding", "InputError", "Report", "__version__", "check", "format_report"]
