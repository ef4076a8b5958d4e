"""Several copies of ORT in one process, and which of them each module gets."""

from __future__ import annotations

from ortdoctor.support.record import record

THE_PROJECT = "the project"


@record
class OrtInProcess:
    path: str
    version: str | None = None
    is_loaded: bool = True  # or else a module brings it, and gets another in its place
    package: str | None = None  # the npm or Python package that it lies in
    wanted_by: tuple[str, ...] = ()  # the npm packages that depend on that one, or THE_PROJECT


@record
class OrtUser:
    """A program or library that links ORT."""

    path: str
    gets: str
    brings: str | None = None  # what it would get if it were alone
    missing_versions: tuple[str, ...] = ()  # the symbol versions that it needs, and does not get
    api_requested: int | None = None
    # The variable in which ORT's C++ header keeps the API, if other modules can share it.
    api_variable: str | None = None
    is_assumed: bool = False  # it lies in the application's folder, and was not seen to be loaded

    @property
    def is_addon(self) -> bool:
        """One of Node's, which a project can install and never load."""
        return self.is_assumed and self.path.endswith(".node")


@record
class SharedProcess:
    copies: tuple[OrtInProcess, ...] = ()
    users: tuple[OrtUser, ...] = ()
    pid: int | None = None  # None where it is predicted

    @property
    def api_sharers(self) -> list[OrtUser]:
        """The users that get different copies of ORT, and keep their API in the same variable."""
        for user in self.users:
            alike = [each for each in self.users if each.api_variable == user.api_variable]
            if user.api_variable and len({each.gets for each in alike}) > 1:
                return alike
        return []

    def copy_at(self, path: str) -> OrtInProcess:
        return next((each for each in self.copies if each.path == path), OrtInProcess(path))
