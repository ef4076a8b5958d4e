"""The pages of `ortdoctor explain`."""

from __future__ import annotations

from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.rules.base import Code
from ortdoctor.output.style import Style


def code_list() -> str:
    width = max(map(len, all_codes()))
    return "".join(f"{code.name:<{width}}  {code.title}\n" for code in all_codes().values())


def code_page(code: Code, style: Style) -> str:
    blocks = [style.paint(f"{code.name}: {code.title}", "bold")]
    for paragraph in code.page.split("\n\n"):
        is_prose = not paragraph.startswith(("-", "|", " ", "```"))
        blocks.append("\n".join(style.wrap(" ".join(paragraph.split()))) if is_prose else paragraph)
    return "\n\n".join(blocks) + "\n"
