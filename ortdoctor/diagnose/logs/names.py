"""The file, operator, input or symbol that an error is about, however its binding words it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.logs.answer import Question

_FILE = r"[^\\/\s'\"`:(\[]{1,100}"
_NAME = r"[\w./:-]{0,80}\w"
_MODEL = ("model-unreadable", "file-unreadable")
_NODE = ("model-invalid", "model-node-fails", "model-too-new", "model-optimizer-fails")
_LOADING = (
    "library-missing", "library-shadowed", "library-mixed", "msvc-runtime-too-old",
    "symbol-missing", "wrong-architecture", "provider-files-misplaced", "api-version-mismatch",
    "symbol-unresolved", "symbol-version-missing", "library-unloadable", "custom-ops-unloadable",
)  # fmt: skip
_CRASH = ("unexplained-crash", "crash-in-application")
# The causes that it bears on, the sentence, and the ways in which it is given.
_KINDS = (
    (_MODEL, "the data file is {}", rf"({_FILE}[._](?:onnx[._]data|data|weights|pb))\b"),
    ((*_MODEL, *_NODE), "the model is {}", rf"({_FILE}\.(?:onnx|ort))(?![\w.])"),
    (
        _NODE,
        "the operator is {}",
        r"\b(?:Op|Optype|operator|op_type) ?[(:] ?(\w{2,60})"
        r"|(?:implementation|kernel) for (?:the node )?(?:\S{0,150}:)?([A-Z][\w.]{1,60}) ?\("
        r"|([\w.:]{2,80})\(-?\d+\) is not a registered|for operator (\w{2,60})",
    ),
    (_NODE, "the node is {}", r"(?:[Nn]ode ?\(|Error in Node:|with name ')([^\s)']{1,120})"),
    (
        _NODE,
        "the tensor is {}",
        r"(?:Node input|Graph output|output arg|initializer) ['(]([^\s)']{1,120})",
    ),
    (_NODE, "the attribute is {}", r"[Aa]ttribute:? '?(\w{2,40})'? (?:for operator|is missing)"),
    (("option-causes-failure",), "the option is {}", r"(?:option|the key):? [\"']([\w.]{2,60})"),
    (_NODE, "the type at fault is {}", r"Type \(?'?tensor\((\w{3,20})\)"),
    (
        ("input-mismatch",),
        "the model has no {}",
        rf"(?:Invalid|Unknown) (?:Feed )?(?:[Ii]n|[Oo]ut)put [Nn]ame:? ?({_NAME})"
        rf"|put name:? '({_NAME})' is not in|no output named `({_NAME})",
    ),
    (
        ("input-mismatch",),
        "the program does not feed {}",
        rf"Missing Input: ?({_NAME})|Required inputs \(\[([^\]]{{1,150}})\]"
        rf"|input '({_NAME})' is missing|Missing the following inputs: ({_NAME})",
    ),
    (("input-mismatch",), "the input is {}", rf"for input:? '?({_NAME})"),
    (("input-mismatch",), "the output is {}", rf"for output:? '?({_NAME})"),
    (
        _LOADING,
        "the library that does not load is {}",
        rf"(?:trying to load|Error loading) \"(?:[^\"]{{0,250}}[\\/])?({_FILE}\.dll)\"",
    ),
    (
        _LOADING,
        "the symbol is {}",
        r"(?:undefined symbol:|Symbol not found:|entry point(?: named)?|(?:locate|load|lookup) "
        r"symbol|undefined reference to|unresolved external symbol) [\"'(`]?([\w:]{2,80}\w)",
    ),
    (
        _LOADING,
        "the library that does not load is {}",
        r"(?:[Ff]ailed|[Uu]nable) to (?:load|open) (?:\w+ )?library:? [\"'`]?"
        r"(?:\S{0,250}[\\/])?([\w+-]{1,80}[.\d]*\.(?:so[.\d]*\d|so|dll|dylib))",
    ),
    (
        _CRASH,
        "it dies in {}",
        r"(?:Faulting module name: |\bC +\[|thrown at \w+ \()([\w.+-]{1,80}\.(?:dll|so|dylib|pyd))",
    ),
)


def names_in(cause: str, question: Question) -> Iterator[str]:
    """Less those that the summary has."""
    text = " ".join(
        " ".join(_message(hit.quote, hit.rest) for hit in question.symptom.hits).split()
    )
    if question.error:
        text += " " + _message(question.error.message, question.error.hit.rest)
    said = set()
    for causes, sentence, pattern in _KINDS:
        match = re.search(pattern, text) if cause in causes else None
        name = next(filter(None, match.groups())) if match else None
        if name and name not in question.symptom.summary and sentence not in said:
            said.add(sentence)
            yield sentence.format(name)


def _message(quote: str, rest: str) -> str:
    """The next line may continue it, but later ones are about other things."""
    return " ".join([*rest.split("\n")[:2], "|", quote, "|"])
