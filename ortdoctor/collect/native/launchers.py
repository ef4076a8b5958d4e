"""An application's start scripts, and the library path that they give its programs."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ortdoctor.collect.native.shell_script import UNKNOWN, ShellScript
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.record import record
from ortdoctor.system.files import Files

_INHERITED = "\1"  # stands for the variable's value before the script
_MOST_FILES = 400
_LONGEST_SCRIPT = 32768
_SCRIPT_NAME = re.compile(r".*\.(sh|env|service|desktop)|Dockerfile")
_BATCH_NAME = re.compile(r"(?i).*\.(bat|cmd)")
_SETS_PATH = re.compile(r"(?m)^(?![ \t]*#).*(?<![${\w])LD_LIBRARY_PATH\b")
_SETS_WINDOWS_PATH = re.compile(r'(?im)^[@ \t]*(?:set +"?)?path=(.*)')


@record
class Launcher:
    path: str
    system: str
    entries: tuple[str, ...]
    names: frozenset[str]  # its words, among them the programs that it starts
    has_crlf: bool  # and is a shell script

    @property
    def folders(self) -> tuple[str, ...]:
        return tuple(entry for entry in self.entries if entry not in (_INHERITED, UNKNOWN))

    @property
    def is_understood(self) -> bool:
        return UNKNOWN not in self.entries

    def starts(self, program: str) -> bool:
        return not self.names.isdisjoint(
            (base_name(program), base_name(program).removesuffix(".exe"))
        )

    def applied(self, environment: Mapping[str, str]) -> dict[str, str]:
        name, separator = library_path_variable(self.system)
        entries = (x if x in self.folders else environment.get(name) for x in self.entries)
        return {**environment, name: separator.join(dict.fromkeys(filter(None, entries)))}


def launchers_in(files: Files, top: str, paths: Sequence[str]) -> list[Launcher]:
    """`paths` are files of the application in `top`."""
    nearest = sorted(filter(_may_be_script, paths), key=lambda path: path.count(os.sep))
    texts = {path: text for path in nearest[:_MOST_FILES] if (text := _text(files, path))}
    words = {path: set(re.findall(r"[\w.+-]+", text)) for path, text in texts.items()}
    launchers = []
    for path, text in texts.items():
        if launcher := _read(files, top, path, text):
            # One script may hold the variables, for another to source.
            callers = (each for each in words.values() if base_name(path) in each)
            names = words[path].union(
                *(callers if all(map(files.is_dir, launcher.folders)) else ())
            )
            launchers.append(replace(launcher, names=launcher.names | names))
    return launchers


def launchers_near(files: Files, program: str) -> Iterator[Launcher]:
    """The scripts that start a program, and lie beside it or in the folder above."""
    for folder in dict.fromkeys((folder_of(program), folder_of(folder_of(program)))):
        paths = [os.path.join(folder, name) for name in files.listdir(folder)]
        yield from (each for each in launchers_in(files, folder, paths) if each.starts(program))


def environment_for(
    program: str, launchers: Sequence[Launcher], environment: Mapping[str, str]
) -> Mapping[str, str]:
    own = next((each for each in launchers if each.starts(program)), None)
    return own.applied(environment) if own else environment


def _may_be_script(path: str) -> bool:
    return not re.search(r"(?i)\.(so[.\d]*|dll|exe)$", path)


def _text(files: Files, path: str) -> str | None:
    is_named = _SCRIPT_NAME.fullmatch(base_name(path)) or _BATCH_NAME.fullmatch(path)
    if not (is_named or files.read_bytes(path, 2) == b"#!"):
        return None
    return os.fsdecode(files.read_bytes(path, _LONGEST_SCRIPT) or b"")


def _read(files: Files, top: str, path: str, text: str) -> Launcher | None:
    is_batch, words = _BATCH_NAME.fullmatch(path), set[str]()
    is_shell = path.endswith(".sh") or re.match(r"#!.*sh\b", text)
    has_crlf = bool(is_shell) and "\r\n" in text  # a shell keeps the CR in each line's last word
    if is_batch:
        entries = list(_batch_entries(text, folder_of(path)))
    elif not _SETS_PATH.search(text):
        return None
    elif is_shell and not has_crlf:
        entries, words = _shell_entries(files, top, path, text)
    else:
        entries = [UNKNOWN]
    # A folder that is neither here nor the application's may be where that will be installed.
    known = (
        entry if entry == _INHERITED or entry.startswith(top) or files.is_dir(entry) else UNKNOWN
        for entry in entries
    )
    system = "windows" if is_batch else "linux"
    names = frozenset(map(base_name, words))
    launcher = Launcher(path, system, tuple(dict.fromkeys(known)), names, has_crlf)
    return launcher if launcher.folders or not launcher.is_understood else None


def _shell_entries(files: Files, top: str, path: str, text: str) -> tuple[list[str], set[str]]:
    """A script with relative paths is meant to be started from its own folder, or from the top."""
    readings = []
    for folder in dict.fromkeys((folder_of(path), top)):
        called = f"./{os.path.relpath(path, folder)}"
        try:
            script = ShellScript(text, called, folder, {"LD_LIBRARY_PATH": _INHERITED})
        except RecursionError:
            return [UNKNOWN], set()
        entries = list(_resolved(script, folder))
        readings.append(([UNKNOWN] if entries == [_INHERITED] else entries, script.words))
    return max(readings, key=lambda reading: sum(map(files.is_dir, reading[0])))


def _resolved(script: ShellScript, start: str) -> Iterator[str]:
    """A relative entry depends on where the program starts, and an empty one is that folder."""
    value = script.variables["LD_LIBRARY_PATH"]
    if not value:
        return
    place, *others = script.places or {script.folder}
    for part in re.split("[:;]", value):
        if part == _INHERITED:
            yield part
        elif part or (place, others) != (start, []):
            is_known = not others or part.startswith("/")
            yield script.absolute(posixpath.join(place, part)) if is_known else UNKNOWN


def _batch_entries(text: str, folder: str) -> Iterator[str]:
    for value in reversed(_SETS_WINDOWS_PATH.findall(text)):
        for part in filter(None, value.replace('"', "").strip().split(";")):
            relative = re.sub(r"(?i)^(%~dp0|%cd%)\\?", "", part).replace("\\", os.sep)
            if part.lower() == "%path%":
                yield _INHERITED
            else:
                is_known = not re.search("[%!:]", relative)
                yield os.path.normpath(os.path.join(folder, relative)) if is_known else UNKNOWN
