"""Finds each value in a text that the name of a secret labels, whatever the syntax.

A label is a name and then a link, such as `=`. The value that follows is in quotes, or is bare.
Where the end of a bare value is in doubt, it is taken to be the later one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.support.secret_names import secrecy

Span = tuple[int, int]

_NAME = re.compile(
    r"""(?ix) (?: \x1b\[[\d;]{0,20}m | (?-i:\\[nt]) | %[\da-f]{2} | (?<![\w.-]) )
    (?P<name> (?:api|access|account|licen[cs]e|private|secret|subscription) \ key \b
      | (?=[\w.-]{0,80}? (?:pa[st]|pw|secret|token|cred|key|auth|sig)) [\w.-]{1,120} )"""
)
_QUOTE = r"""(?:\\{0,7}["'`]|&quot;|&\#(?:34|39|x27);|%22)"""
_GAP = r"(?:[^\S\n]|\x1b\[[\d;]{0,20}m){0,200}"  # spaces and colours
_TYPE = r"[A-Za-z&][\w.\[\]<>?|&' ,]{0,60}?"
# The size of a C array, Markdown's bold, a remark, or the end of a quoted name or a subscript.
_AFTER_NAME = rf"(?:\[\d{{0,4}}\]|\*\*|\ \([\w\ ]{{1,30}}\)|{_QUOTE}?[\])]?)"
_ASSIGNS = r"(?::=|=>|->|<-|==?|:(?!:)|\uff1a|%3[AaDd])"  # with the colon of Chinese text
_LINK = re.compile(
    rf"""(?x)
      # The name is itself a value, as in a Kubernetes variable or a .NET setting.
      (?P<paired> {_QUOTE}? ,? (?:\s|\\n){{1,80}} {_QUOTE}? (?i:value) {_QUOTE}? \ ? [:=] )
      # XML, where the value is in the named element or, as in a plist, in the one after it.
    | (?P<element> (?:{_QUOTE}|\ [\w:-]+=[^<>\n]{{0,200}})? > \s{{0,200}} )
    | (?P<sibling> </(?:key|name)> \s{{0,200}} <(?:string|value)> \s{{0,200}} )
    | (?P<typed> \ ? : \ {_TYPE} \ = (?=\ ) | \ string \ = (?=\ ) )
    | (?P<assigned> {_AFTER_NAME} {_GAP} {_ASSIGNS} )
    | (?P<argument> {_QUOTE} , (?: \ ? (?:default|value)= )? (?= {_GAP} \w{{0,2}} {_QUOTE} ) )
      # A setter or a constructor.
    | (?P<call> [({{] (?= \w{{0,2}} {_QUOTE} ) )
    | (?P<cell> {_GAP} [|│] (?=\ ) )
    | (?P<spaced> \]? (?P<gap> [^\S\n]{{1,200}} ) (?P<verb> (?:is|was|to) :? \ )? )
    """
)
_BLOCK = re.compile(r"[^\S\n]*(?:[|>][-+]?)?\r?\n(?P<indent>[ \t]+)(?=\S)")
_WRAPPER = r"(?:[\w.:]{0,30}[(\[]|[bBrRfFuUL@$]{1,2})"  # as in SecretStr("..."), ["..."] or b'...'
_OPENING = re.compile(rf"""{_WRAPPER}{{0,3}}(?P<quote>\"\"\"|'''|{_QUOTE})""")
_LIST = re.compile(rf"\[\s{{0,200}}(?={_QUOTE})")
_NEXT_ITEM = re.compile(rf"{_QUOTE},\s{{0,200}}(?={_QUOTE})")
_SKIPPED = re.compile(rf"{_GAP}(?:(?i:bearer|basic|token) (?=\S))?")
_NO_VALUE = re.compile(r"(?i)(?:none|null|nil|true|false|undefined)(?![^\s,;)}\]])|[{\[]\s|\{[\"']")
_RANDOM = re.compile(r"(?=[A-Za-z+/_-]{0,60}\d)[A-Za-z\d+/%_-]{16}")
_PROSE_OR_PATH = re.compile(r"[a-z_]*(?:pass|pat|auth|key)$|[a-z]+ key$")
_NEXT_ENTRY = r",? +(?:--?[A-Za-z]|[A-Za-z_][\w.-]*=)"
_LONGEST_VALUE = 8000


def labelled_secrets(text: str) -> Iterator[Span]:
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        if secrecy(name["name"]) == "no":
            continue
        for start, end in _values_of(name, text):
            is_secret = secrecy(name["name"]) == "secret" or _RANDOM.match(text, start, end)
            if is_secret and start < end:
                yield start, end
                position = end


def _values_of(name: re.Match[str], text: str) -> list[Span]:
    """There are several only in a list."""
    link = _LINK.match(text, name.end())
    if link is None or not _is_label(name, link, text):
        return []
    if link["element"] or link["sibling"]:
        return _element(text, link.end())
    if block := _BLOCK.match(text, link.end()):
        return _indented_block(text, name.start("name"), block)
    skipped = _SKIPPED.match(text, link.end())
    start = skipped.end() if skipped else link.end()
    if _LIST.match(text, start):
        return _items(text, start)
    if _NO_VALUE.match(text, start):
        return []
    if opening := _OPENING.match(text, start):
        return [_quoted(text, opening)]
    if link["spaced"] and not _takes_bare_word(name, link, text, start):
        return []
    return [(start, _end_of(text, start, _bare_ending(name, link, text)))]


def _character_before(name: re.Match[str]) -> str:
    start = name.start("name")
    return name.string[start - 1 : start]


def _is_label(name: re.Match[str], link: re.Match[str], text: str) -> bool:
    before = _character_before(name)
    if link["element"]:
        return before in ("<", ":", '"', "'")
    is_in_path = before == "/" and link[0] == ":" and text[link.end() : link.end() + 1] != " "
    return not is_in_path


def _takes_bare_word(name: re.Match[str], link: re.Match[str], text: str, start: int) -> bool:
    """After a mere space it may be prose: "token indices are too long"."""
    if name["name"].startswith("-"):
        return not text.startswith("--", start)
    word = text[start : _end_of(text, start, r"\s")]
    is_column = link["gap"] != " " and not link["verb"]
    is_variable = name["name"].isupper() and not word.isalpha()
    has_digits = not word.isdigit() and any(character.isdigit() for character in word)
    return is_column or is_variable or (has_digits and not _PROSE_OR_PATH.match(name["name"]))


def _bare_ending(name: re.Match[str], link: re.Match[str], text: str) -> str:
    """The pattern that ends a value with no quotes. What stands before its name tells the most."""
    before = _character_before(name)
    if link["cell"]:
        return r" +[|│]"
    if before in ("?", "&") or link[0].startswith("%"):
        return r"""[\s"'&]|%26"""
    if before == ";":
        return r";(?: ?[A-Za-z][\w ]*=|\s|$)"
    if before in ('"', "'") and before not in link[0]:
        return rf"\\*{before}(?!\w)"
    if name["name"].startswith("-") or (link["spaced"] and not name["name"].isupper()):
        return r"\s"
    return _NEXT_ENTRY


def _end_of(text: str, start: int, ending: str) -> int:
    """No later than the end of the line."""
    limit = min(len(text), start + _LONGEST_VALUE)
    found = re.compile(rf"{ending}|[^\S\n]{{0,200}}$", re.MULTILINE).search(text, start, limit)
    return found.start() if found else limit


def _quoted(text: str, opening: re.Match[str]) -> Span:
    start, quote = opening.end(), opening["quote"]
    if scheme := re.compile(r"(?i)(?:bearer|basic|token) (?=\S)").match(text, start):
        start = scheme.end()
    if quote in ('"""', "'''"):
        end = text.find(quote, start, start + _LONGEST_VALUE)
        if end >= 0:
            return start, end
    # An escaped or doubled quote is part of the value.
    closing = rf"(?<!\\){re.escape(quote)}(?!\w|{re.escape(quote)}\w)"
    return start, _end_of(text, start, closing)


def _items(text: str, start: int) -> list[Span]:
    items = []
    before = _LIST.match(text, start)
    while before and (opening := _OPENING.match(text, before.end())):
        items.append(_quoted(text, opening))
        before = _NEXT_ITEM.match(text, items[-1][1])
    return items


def _element(text: str, start: int) -> list[Span]:
    content = re.compile(r"<!\[CDATA\[(.{0,8000}?)\]\]>|([^<]{0,8000}?)\s{0,200}</", re.DOTALL)
    found = content.match(text, start)
    return [found.span(found.lastindex or 0)] if found else []


def _indented_block(text: str, name_start: int, block: re.Match[str]) -> list[Span]:
    """YAML's value on the lines below its name."""
    column = name_start - (text.rfind("\n", 0, name_start) + 1)
    if len(block["indent"]) <= column:
        return []
    lines = re.compile(rf"[^\r\n]*(?:\r?\n{block['indent']}[^\r\n]*)*").match(text, block.end())
    return [lines.span()] if lines else []
