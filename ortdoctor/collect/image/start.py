"""What a container of an image would start, and with which variables. Nothing is executed."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ortdoctor.collect.image.unpack import Image
from ortdoctor.collect.native.shell_script import UNKNOWN, ShellScript
from ortdoctor.collect.python.environments import environments_with_ort, has_ort
from ortdoctor.collect.python.interpreters import find_interpreter, on_path
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.system.files import Files

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_FOLLOWED = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "ORT_DYLIB_PATH", "PATH")
_SHELLS = ("sh", "bash", "dash", "ash")
# These choose an environment by themselves, so the python on PATH is not the one that runs.
_MANAGERS = {"uv", "poetry", "pixi", "pdm", "pipenv", "conda", "mamba", "micromamba", "activate"}
_HOSTS = re.compile(r"java|node(js)?|npm|npx|yarn|pnpm|bun|deno|dotnet")
_LONGEST_SCRIPT = 32768
_MOST_SCRIPTS, _MOST_SOURCES = 4, 500
_PRELOADS = re.compile(r"(?m)^[ \t]*(\w+\.)?preload_dlls\(")


class Start(NamedTuple):
    target: str | None  # None where the command does not tell
    variables: dict[str, str]
    gaps: tuple[Gap, ...]
    preloads: bool  # the application's own code calls preload_dlls()


def start_of(files: Files, image: Image, given: Mapping[str, str]) -> Start:
    """`given` are the user's variables, which win over the image's as those of `docker run` do."""
    variables = {"PATH": _DEFAULT_PATH, "HOME": _home(files, image.user)}
    command = _Command(files, image.working_folder, {**variables, **image.variables, **given})
    command.read(image.command)
    target = command.target() if len(image.command) > 1 or not command.is_bare_python else None
    gaps, variables = command.gaps, command.variables
    if command.computes_library_path and (folders := _wheels_folders(files, image, variables)):
        known = variables["LD_LIBRARY_PATH"]
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, (*folders, known)))
        why = "a start script computes LD_LIBRARY_PATH, and they were assumed to be on it"
        gaps.append(Gap("that NVIDIA's wheels are found", why, required=True))
    caller = _caller_of_preload(files, image.working_folder) if target else None
    if caller:
        why = f"{caller} calls it, and was assumed to do so before the first session"
        gaps.append(Gap("that preload_dlls() runs", why))
    return Start(target, variables, tuple(gaps), caller is not None)


def _wheels_folders(files: Files, image: Image, variables: Mapping[str, str]) -> list[str]:
    prefixes = environments_with_ort(files, image.working_folder, variables)[:1] or ["/usr/local"]
    return files.expand(f"{prefixes[0]}/lib/python3*/*-packages/nvidia/*/lib")


def _caller_of_preload(files: Files, folder: str) -> str | None:
    patterns = ("*.py", "*/*.py", "src/*/*.py") if folder != "/" else ("*.py",)
    paths = (path for each in patterns for path in files.expand(posixpath.join(folder, each)))
    sources = islice(paths, _MOST_SOURCES)
    return next((path for path in sources if _PRELOADS.search(files.read_text(path))), None)


def _home(files: Files, user: str) -> str:
    name = user.partition(":")[0] or "0"
    for line in files.read_text("/etc/passwd").splitlines():
        fields = line.split(":")
        if len(fields) > 5 and name in (fields[0], fields[2]):
            return fields[5]
    return "/root" if name in ("0", "root") else "/"


class _Command:
    """Gathers the words of a command, and of the shell scripts that it leads to."""

    def __init__(self, files: Files, folder: str, variables: dict[str, str]) -> None:
        self.variables = variables
        self.gaps: list[Gap] = []
        self.computes_library_path = False
        self._files, self._folder = files, folder
        self._words: list[str] = []
        self._scripts: set[str] = set()

    @property
    def is_bare_python(self) -> bool:
        """A base image's own command, which says nothing of the application."""
        return len(self._words) == 1 and self._words[0].startswith("python")

    def read(self, words: Sequence[str]) -> None:
        for index, word in enumerate(words):
            name, equals, value = word.partition("=")
            has_shell = any(posixpath.basename(each) in _SHELLS for each in words[:index])
            if has_shell and re.fullmatch(r"-\w*c", words[index - 1]):
                self._read_script(word, "sh")
            elif equals and name in _FOLLOWED and "env" in map(posixpath.basename, words[:index]):
                self.variables[name] = value
            elif script := self._shell_script(word):
                self._words.append(word)
                self._read_script(self._files.read_text(script, _LONGEST_SCRIPT), script)
            else:
                self._words.append(word)

    def _shell_script(self, word: str) -> str | None:
        path = self._find(word)
        if path is None or path in self._scripts or len(self._scripts) == _MOST_SCRIPTS:
            return None
        is_ours = not path.startswith(("/usr/bin/", "/bin/", "/usr/sbin/", "/sbin/"))
        if is_ours and (path.endswith(".sh") or self._interpreter(path) in _SHELLS):
            self._scripts.add(path)
            return path
        return None

    def _read_script(self, text: str, path: str) -> None:
        inherited = {**dict.fromkeys(_FOLLOWED, ""), **self.variables}
        try:
            script = ShellScript(text, path, self._folder, inherited)
        except RecursionError:
            return
        for name in _FOLLOWED:
            if not re.search(rf"(?m)^[^#\n]*\b{name}\+?=", text):
                continue
            entries = script.variables[name].split(":")
            self.variables[name] = ":".join(x for x in entries if x and UNKNOWN not in x)
            if name != "PATH" and any(UNKNOWN in entry for entry in entries):
                self.computes_library_path |= name == "LD_LIBRARY_PATH"
                why = "only running the script would tell all of it; give it with --env"
                self.gaps.append(Gap(f"the {name} that {posixpath.basename(path)} sets", why))
        if UNKNOWN not in script.folder:
            self._folder = script.folder
        known = [word for word in script.words if word and UNKNOWN not in word]
        # A script's last command is the one that it exists for.
        self.read(sorted(known, key=lambda x: (-text.rfind(posixpath.basename(x)), x)))

    def target(self) -> str | None:
        files = self._files
        pythons = list(self._pythons())
        with_ort = next((each for each in pythons if has_ort(files, each, self.variables)), None)
        if not _MANAGERS.isdisjoint(map(posixpath.basename, self._words)):
            return self._managed() or with_ort
        # A native application's start script may use a Python for some small job.
        return with_ort or self._native() or self._python_that_lacks_ort(pythons)

    def _managed(self) -> str | None:
        found = environments_with_ort(self._files, self._folder, self.variables)
        for prefix in found:
            named = (prefix, posixpath.basename(prefix), f"{prefix}/bin/activate")
            if any(word in named or self._absolute(word) in named for word in self._words):
                return prefix
        return found[0] if found else None

    def _python_that_lacks_ort(self, pythons: list[str]) -> str | None:
        """A Python is at fault if the image has ORT for another Python, or nowhere."""
        has_others = environments_with_ort(self._files, self._folder, self.variables)
        return pythons[0] if pythons and has_others else None

    def _pythons(self) -> Iterator[str]:
        for path in filter(None, map(self._find, self._words)):
            is_run = not path.endswith(".py") or path == self._find(self._words[0])
            started = self._find(self._shebang(path)) if is_run else None
            if python := find_interpreter(self._files, started or path):
                yield python

    def _native(self) -> str | None:
        from ortdoctor.collect.native.machine import is_program
        from ortdoctor.collect.native.start import copies_near, start
        from ortdoctor.collect.native.survey import survey

        files = self._files
        paths = list(filter(None, map(self._find, self._words)))
        for path in paths:
            is_system = posixpath.dirname(path) in ("/bin", "/usr/bin") and len(paths) > 1
            if is_system or find_interpreter(files, path) or not is_program(files, path):
                continue
            begun = start(files, path, self.variables, copies_near(files, path))
            if begun.user:
                return path
        if any(_HOSTS.fullmatch(posixpath.basename(word)) for word in self._words):
            for path in paths:
                if path.endswith((".jar", ".war")):
                    return posixpath.dirname(path) if posixpath.dirname(path) != "/" else path
            own = [posixpath.dirname(x) for x in paths if x.endswith((".dll", ".js", ".mjs"))]
            folders = (folder for folder in (*own, self._folder) if folder != "/")
            return next((folder for folder in folders if survey(files, folder).copies), None)
        return None

    def _absolute(self, word: str) -> str:
        return posixpath.normpath(posixpath.join(self._folder, word))

    def _find(self, word: str) -> str | None:
        if not word or "\0" in word:
            return None
        found = None if "/" in word else on_path(self._files, [word], self.variables)
        path = found or self._absolute(word)
        return path if self._files.is_file(path) else None

    def _shebang(self, path: str) -> str:
        """The program that a script's first line names, past `env`."""
        line = self._files.read_text(path, 256).partition("\n")[0]
        try:
            words = shlex.split(line[2:]) if line.startswith("#!") else []
        except ValueError:
            return ""
        return next((x for x in words if not x.endswith("/env") and not x.startswith("-")), "")

    def _interpreter(self, path: str) -> str:
        return posixpath.basename(self._shebang(path))
