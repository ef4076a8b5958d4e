"""Where Windows looks for a DLL, after "Dynamic-link library search order" at Microsoft Learn."""

from __future__ import annotations

import enum
import ntpath
import os
import posixpath
from collections.abc import Iterable, Mapping
from functools import cached_property

from ortdoctor.facts.snapshot.linking import Place
from ortdoctor.support.record import record
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.system import find_system, has_drives


class Load(enum.IntFlag):
    """The flags of LoadLibraryEx."""

    STANDARD = 0
    ALTERED_SEARCH_PATH = 0x8
    DLL_LOAD_DIR = 0x100
    APPLICATION_DIR = 0x200
    USER_DIRS = 0x400
    SYSTEM32 = 0x800
    DEFAULT_DIRS = 0x1000


@record
class SearchSettings:
    """What a process can change about its own search."""

    added_folders: tuple[str, ...] = ()  # AddDllDirectory, oldest first
    dll_directory: str | None = None  # SetDllDirectory; "" only drops the working folder
    default_flags: Load = Load.STANDARD  # SetDefaultDllDirectories


class Search:
    """The folders of one process, and what is in them."""

    def __init__(
        self,
        files: Files,
        executable: str,
        environment: Mapping[str, str],
        working_folder: str | None,
    ) -> None:
        self.files = files
        self.machine = files.binary(executable).machine
        self.system = find_system(files, self.machine)
        self._paths = ntpath if has_drives(files) else posixpath
        self._working_folder = working_folder
        self._application = self.folder_of(executable)
        path = next((value for name, value in environment.items() if name.upper() == "PATH"), "")
        self._path = [entry for entry in path.split(";") if entry]
        if not has_drives(files):  # another system's PATH means nothing here
            self._path = [entry for entry in self._path if files.is_dir(entry)]
        self._listings: dict[str, dict[str, str]] = {}

    def order(self, flags: Load, settings: SearchSettings, own_folder: str | None) -> list[Place]:
        """`own_folder` holds the DLL that was asked for by its path."""
        if flags >= Load.DLL_LOAD_DIR:
            return self._restricted_order(flags, settings, own_folder)
        altered = flags == Load.ALTERED_SEARCH_PATH and own_folder is not None
        if settings.default_flags:
            flags = settings.default_flags | (Load.DLL_LOAD_DIR if altered else 0)
            return self._restricted_order(flags, settings, own_folder)
        first = ("DLL's folder", own_folder) if altered else ("program's folder", self._application)
        working = []
        if settings.dll_directory is None:
            working = [("working folder", self._working_folder)]
        system = []
        if self.system:
            windows = self.system.windows
            system = [
                ("System32", self.system.system),
                ("16-bit system folder", os.path.join(windows, "System")),
                ("Windows folder", windows),
            ]
        safe = self.system is None or self.system.safe_search
        return self._places(
            [
                first,
                ("SetDllDirectory", settings.dll_directory),
                *(system + working if safe else working + system),
                *(("PATH", folder) for folder in self._path),
            ]
        )

    def _restricted_order(
        self, flags: Load, settings: SearchSettings, own_folder: str | None
    ) -> list[Place]:
        if flags & Load.DEFAULT_DIRS:
            flags |= Load.APPLICATION_DIR | Load.USER_DIRS | Load.SYSTEM32
        # The order among added folders is unspecified; the newest is seen to come first.
        added = (*reversed(settings.added_folders), settings.dll_directory)
        steps = [
            (Load.DLL_LOAD_DIR, "DLL's folder", own_folder),
            (Load.APPLICATION_DIR, "program's folder", self._application),
            *((Load.USER_DIRS, "added folder", folder) for folder in added),
            (Load.SYSTEM32, "System32", self.system.system if self.system else None),
        ]
        return self._places((rule, folder) for flag, rule, folder in steps if flags & flag)

    def _places(self, steps: Iterable[tuple[str, str | None]]) -> list[Place]:
        places: dict[str, Place] = {}
        for rule, folder in steps:
            if folder:
                path = self.absolute(folder)
                places.setdefault(path.lower(), Place(path, rule))
        return list(places.values())

    def absolute(self, path: str) -> str:
        paths = self._paths
        path = paths.normpath(paths.join(self._working_folder or "", path))
        if paths is ntpath and self.files.root is not None:
            path = ntpath.join("C:\\", path).replace("\\", os.sep)
        return self.system.redirect(path) if self.system else path

    def folder_of(self, path: str) -> str:
        return self.absolute(self._paths.dirname(path) or ".")

    def file_in(self, folder: str, name: str) -> str | None:
        """The file's path as it is spelt on disk."""
        entry = self._listing(folder).get(name.lower())
        if entry is None and folder not in self.files.unreadable:
            return None
        path = os.path.join(folder, entry or name)
        return path if self.files.is_file(path) else None

    def namesakes(self, folder: str) -> list[str]:
        """The folder's DLLs that have the name of one in System32."""
        system = self._listing(self.system.system) if self.system else {}
        shared = (key for key in self._listing(folder) if key.endswith(".dll") and key in system)
        return list(filter(None, (self.file_in(folder, key) for key in shared)))

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {entry.lower(): entry for entry in self.files.listdir(folder)}
        return self._listings[folder]

    def in_private_assembly(self, name: str) -> bool:
        """Whether the program's manifest could name a folder that has it, as Blender's does."""
        return any(self.file_in(folder, name) for folder in self._private_assemblies)

    @cached_property
    def _private_assemblies(self) -> list[str]:
        home, files = self._application, self.files
        return [
            os.path.join(home, name)
            for name in files.listdir(home)
            if files.is_file(os.path.join(home, name, f"{name}.manifest"))
        ]
