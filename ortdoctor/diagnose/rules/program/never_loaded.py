"""Why a program that tried to load ORT did not get it: name, folder, platform or dependency."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.program_failures import failures_without_ort
from ortdoctor.diagnose.rules.base import Code, rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.shell import command_fix, library_path_fix, link_step
from ortdoctor.diagnose.rules.host.platform import WRONG_ARCHITECTURE
from ortdoctor.diagnose.rules.libraries.files import FILE_UNREADABLE, FILES_DAMAGED
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_MISSING, LIBRARY_OFF_PATH
from ortdoctor.diagnose.rules.python.packages import ORT_NOT_INSTALLED
from ortdoctor.facts.queries import system_of
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.failed_load import FailedLoad
from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed, system_name

_IN_SYSTEM = re.compile(r"/lib|/usr/lib|[a-z]:\\windows\\", re.I)
_SUFFIXES = {"linux": ".so", "windows": ".dll", "macos": ".dylib"}


@rule(last_resort=True)
def never_loaded(snapshot: Snapshot) -> Iterator[Finding]:
    """Where the probes meet the same fault, their rules say more, and can try a fix."""
    program = snapshot.program
    if program is None:
        return
    for load in program.failed_loads:
        finding = _Load(snapshot, load).finding()
        is_optional = finding.code == ORT_NOT_INSTALLED.name and not program.exit_code
        yield replace(
            finding,
            explains=tuple(failures_without_ort(program, load.pid)),
            # Some programs look for ORT, and do without.
            severity="warning" if is_optional else "error",
        )


class _Load:
    def __init__(self, snapshot: Snapshot, load: FailedLoad) -> None:
        self._snapshot, self._load = snapshot, load
        self._program = base_name(load.program.path)
        self._paths = list(dict.fromkeys(each.path for each in load.attempts))
        self._names = list(dict.fromkeys(map(base_name, self._paths)))
        self._folders = list(dict.fromkeys(map(folder_of, self._paths)))
        self._usable = [x for x in load.nearby if not (x.damage or self._misfit(x))]

    def finding(self) -> Finding:
        load = self._load
        opened = next((each.file for each in reversed(load.attempts) if each.file), None)
        if opened and load.missing_dependencies:
            return self._lacks_dependency(opened)
        if self._usable and not any(map(self._is_spelt_for_this_system, self._names)):
            return self._wrong_name()
        if opened:
            return self._wrong_platform(opened) if self._misfit(opened) else self._damaged(opened)
        for attempt in load.attempts:
            # A folder on the search path that this user cannot enter gives the same error.
            if attempt.error == "EACCES" and (attempt.exists or len(self._paths) == 1):
                return self._forbidden(attempt.path)
        for file in self._usable:
            if base_name(file.path).lower() in map(str.lower, self._names):
                return self._wrong_folder(file)
        if self._usable:
            return self._wrong_name()
        for file in load.nearby:
            if self._misfit(file):
                return self._wrong_platform(file)
        return self._absent()

    def _is_spelt_for_this_system(self, name: str) -> bool:
        own = _SUFFIXES.get(system_of(self._load.program) or "")
        return not any(suffix in name for suffix in _SUFFIXES.values() if suffix != own)

    def _misfit(self, file: Binary) -> str | None:
        own, other = system_of(self._load.program), system_of(file)
        if other and own and other != own:
            return f"is built for {system_name(other)}, and {self._program} for {system_name(own)}"
        machine = self._load.program.machine
        if file.machine and machine and file.machine != machine and not file.hybrid:
            return f"is built for {file.machine}, and {self._program} for {machine}"
        return None

    def _lacks_dependency(self, file: Binary) -> Finding:
        missing = self._load.missing_dependencies
        return self._finding(
            LIBRARY_MISSING,
            f"{self._program} finds {base_name(file.path)}, but not {listed(missing, most=2)}, "
            "which that needs",
            about=[*missing, file.path],
            evidence=[f"it opened {self._short(file.path)}"],
            fixes=[Fix(f"install {listed(missing, most=2)}, or ship it beside ORT")],
        )

    def _wrong_platform(self, file: Binary) -> Finding:
        system = system_name(system_of(self._load.program) or "this system")
        fixes = [Fix(f"use the build of ORT for {system} on {self._load.program.machine}")]
        evidence = [f"it is {self._short(file.path)}", self._tried()]
        if self._usable:
            fixes = [Fix(f"have the program load {self._short(self._usable[0].path)} instead")]
        return self._finding(
            WRONG_ARCHITECTURE,
            f"{base_name(file.path)} {self._misfit(file)}",
            about=[file.path],
            evidence=evidence,
            fixes=fixes,
        )

    def _damaged(self, file: Binary) -> Finding:
        return self._finding(
            FILES_DAMAGED,
            f"{self._short(file.path)} cannot be loaded: {file.damage}",
            about=[file.path],
            evidence=[self._tried()],
            fixes=[Fix("replace it with an intact copy")],
        )

    def _forbidden(self, path: str) -> Finding:
        return self._finding(
            FILE_UNREADABLE,
            f"{self._program} has no permission to read {self._short(path)}",
            about=[path],
            evidence=["the fault may also lie with a folder above it"],
            fixes=[command_fix(self._snapshot, "let everyone read it", ["chmod", "a+r", path])],
        )

    def _wrong_folder(self, file: Binary) -> Finding:
        fix = Fix(f"give the program that path, or copy the file to {self._short(self._paths[0])}")
        evidence = [self._tried()]
        if self._load.plugin:
            evidence.append("Windows searches a plugin's own folder only if its host asks for that")
            fix = Fix(
                f"have {base_name(self._load.plugin)} delay-load ORT and open it by its path, or "
                f"copy {base_name(file.path)} beside {self._program}"
            )
        elif self._is_searched():
            # A probe runs none of the program's code, so no trial could prove this.
            fix = replace(library_path_fix(self._snapshot, [folder_of(file.path)]), change=None)
        return self._finding(
            LIBRARY_OFF_PATH,
            f"{base_name(file.path)} is in {self._short(folder_of(file.path))}, "
            f"where {self._program} does not look",
            about=[file.path],
            evidence=evidence,
            fixes=[fix],
        )

    def _wrong_name(self) -> Finding:
        file = self._usable[0]
        asked = min(self._names, key=len)  # a runtime tries it with prefixes and suffixes too
        home = folder_of(file.path)
        places = [path for path in self._paths if base_name(path) == asked]
        place = next((path for path in places if folder_of(path) == home), places[0])
        evidence = [self._tried(), f"the file that is there is {self._short(file.path)}"]
        fixes = [Fix(f"have the program, or its binding, ask for {base_name(file.path)}")]
        in_the_way = [each.file for each in self._load.attempts if each.file]
        evidence += (f"{self._short(x.path)} {self._misfit(x) or x.damage}" for x in in_the_way[:1])
        # Another number in the name is another release, for which a link would not do.
        is_release = asked[-1].isdigit() and not base_name(file.path).startswith(asked)
        if is_release:
            fixes = [Fix(f"supply the release of ORT that has {asked}, or build against this one")]
        elif not in_the_way and (folder_of(place) == home or not _IN_SYSTEM.match(place)):
            source = base_name(file.path) if folder_of(place) == home else file.path
            fixes.insert(0, Fix("give it that name too", steps=(link_step([source], place),)))
        return self._finding(
            LIBRARY_OFF_PATH,
            f"{self._program} asks for {asked}, but ORT's library is called {base_name(file.path)}",
            about=[asked, file.path],
            evidence=evidence,
            fixes=fixes,
        )

    def _absent(self) -> Finding:
        asked = self._paths[0] if len(self._paths) == 1 else min(self._names, key=len)
        return self._finding(
            ORT_NOT_INSTALLED,
            f"{self._program} looks for {self._short(asked)}, and there is none",
            about=[asked],
            evidence=[self._tried(), "no library of ORT's was seen near the program either"],
            fixes=[Fix("ship ORT's library with the program, or tell the program where it is")],
        )

    def _is_searched(self) -> bool:
        """Whether the loader was given a bare name, which it also seeks in the system."""
        attempts = self._load.attempts
        return any(each.by_loader and _IN_SYSTEM.match(each.path) for each in attempts)

    def _tried(self) -> str:
        if len(self._paths) == 1:
            return f"it tried {self._short(self._paths[0])}"
        folders = listed(map(self._short, self._folders), most=2)
        return f"it tried {listed(self._names, most=4)}, in {folders}"

    def _short(self, path: str) -> str:
        return shortened(self._snapshot, path)

    def _finding(
        self,
        code: Code,
        summary: str,
        about: Sequence[str],
        evidence: Sequence[str],
        fixes: Sequence[Fix],
    ) -> Finding:
        was_loading = any(each.by_loader for each in self._load.attempts)
        if plugin := self._load.plugin:
            evidence = [f"it could not load {self._short(plugin)}, which links ORT", *evidence]
        return code.finding(
            summary,
            confidence="observed" if was_loading else "suspected",
            about=about,
            evidence=evidence,
            fixes=fixes,
            subject="program",
        )
