"""Works out the variables of a shell script from its text. Nothing is executed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping

UNKNOWN = "\0"  # stands in a value for whatever only running the script would tell

_LONGEST_VALUE = 4096
_SPACE = re.compile(r"(?:[ \t]|\\\n)*(?:#.*)?")
_REDIRECTION = re.compile(r"[\d&]?[<>]+&?[ \t]*[^\s;&|()`]*")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?!$]")
_OPERATOR = re.compile(r"(?:\[0\])?(:?[-=+]|%/\*(?=\}))?")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_PREFIXES = ("export", "readonly", "local", "declare", "exec", "env", "then", "else", "do", "{")
_BUILT_IN = ("set", "echo", "exit", "if", "fi", "[", "[[", "test", "}")


class ShellScript:
    """Follows the usual ways in which a script finds its own folder, and takes every branch."""

    def __init__(self, text: str, path: str, folder: str, inherited: Mapping[str, str]) -> None:
        """As if it were started as `path`, from `folder`."""
        self.folder = folder
        self.variables = {"0": path, "BASH_SOURCE": path, **inherited}
        self.words: set[str] = set()  # of its commands, expanded
        self.places: set[str] = set()  # the folders in which it runs a command
        self._inherited = tuple(inherited)
        self._assigned: set[str] = set()
        self._used: set[str] = set()  # by the command that is being read
        self._text, self._at = text, 0
        self._commands(end="")

    def _commands(self, end: str) -> str:
        """Returns what the last one prints."""
        printed, words = UNKNOWN, list[str]()
        while True:
            self._take(_SPACE)
            if self._take(_REDIRECTION):
                continue
            letter = self._text[self._at : self._at + 1]
            if letter not in ("", end, *"\n;&|()"):
                words.append(self._word(f" \t\n;&|()<>{end}"))
                continue
            self._at += 1
            if words:
                printed, words = self._command(words), []
            if not end:
                self._used.clear()
            if letter in ("", end):
                return printed

    def _command(self, words: list[str]) -> str:
        while words and (words[0] in _PREFIXES or _ASSIGNMENT.match(words[0])):
            if assignment := _ASSIGNMENT.match(words.pop(0)):
                variable, appends, value = assignment.groups()
                if appends:
                    self._used.add(variable)
                    value = self.variables.get(variable, UNKNOWN) + value
                self._assign(variable, value)
        self.words.update(words)
        name, *arguments = words or [""]
        path = arguments[-1] if arguments else UNKNOWN
        if name in ("cd", "pushd", "popd"):
            self.folder = self.absolute(path)
        elif name in (".", "source"):  # that file may add to them
            self.variables.update({x: f"{UNKNOWN}:{self.variables[x]}" for x in self._inherited})
        elif name == "pwd":
            return self.folder
        elif name in ("readlink", "realpath"):
            return self.absolute(path)
        elif name == "dirname" and UNKNOWN not in path:
            return posixpath.dirname(path.rstrip("/")) or "."
        elif name and name not in _BUILT_IN:
            self.places.add(self.folder)
        return UNKNOWN

    def absolute(self, path: str) -> str:
        whole = posixpath.join(self.folder, path)
        return UNKNOWN if UNKNOWN in whole else posixpath.normpath(whole)

    def _assign(self, name: str, value: str) -> None:
        """A second value that is not built on the first is most likely that of another branch."""
        earlier = self.variables.get(name, "")
        if name in self._assigned and name not in self._used:
            value = earlier if value in earlier.split(":") or value == earlier else UNKNOWN
        self._assigned.add(name)
        self.variables[name] = value if len(value) < _LONGEST_VALUE else UNKNOWN

    def _word(self, ends: str, quoted: bool = False) -> str:
        value = ""
        while self._at < len(self._text) and (letter := self._text[self._at]) not in ends:
            self._at += 1
            if letter == "\\":
                value += self._text[self._at : self._at + 1].strip("\n")
                self._at += 1
            elif letter == "'" and not quoted:
                literal = self._text[self._at :].partition("'")[0]
                value += literal
                self._at += len(literal) + 1
            elif letter == '"':
                value += self._word('"', quoted=True)
                self._at += 1
            elif letter == "`":
                value += self._subshell("`")
            else:
                value += self._expansion() if letter == "$" else letter
        return value

    def _subshell(self, end: str) -> str:
        folder, places = self.folder, set(self.places)
        printed = self._commands(end)
        self.folder, self.places = folder, places
        return printed

    def _expansion(self) -> str:
        opening = self._text[self._at : self._at + 1]
        self._at += opening in ("(", "{")
        if opening == "(":
            return self._subshell(")")
        name = self._take(_NAME)
        self._used.add(name)
        value = self.folder if name == "PWD" else self.variables.get(name)
        if opening != "{":
            return UNKNOWN if value is None else value
        operator = self._take(_OPERATOR).removeprefix("[0]").lstrip(":")
        operand = self._word("}")
        self._at += 1
        if operator in ("-", "="):
            return operand if value is None else value
        if operator == "+":
            return operand if value else ""
        if value is None or operand or (operator and UNKNOWN in value):
            return UNKNOWN
        return value.rpartition("/")[0] if operator else value

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        text = found[0] if found else ""
        self._at += len(text)
        return text
