"""Writes the files that are made from the code: python -m maintenance.generate"""

import json
from pathlib import Path

from maintenance.schema import report_schema
from ortdoctor.diagnose.registry import all_codes

ROOT = Path(__file__).resolve().parent.parent


def findings_page() -> str:
    codes = all_codes().values()
    lines = [
        "# Finding codes",
        "",
        "`ortdoctor explain CODE` prints the same text. This page is made from the rules, by",
        "`python -m maintenance.generate`.",
        "",
        "| Code | Layer | Meaning |",
        "|---|---|---|",
        *(f"| [`{c.name}`](#{c.name}) | {c.layer.name.lower()} | {c.title} |" for c in codes),
        *(f"\n## {code.name}\n\n{code.page}" for code in codes),
    ]
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    return {
        ROOT / "ortdoctor" / "report.schema.json": json.dumps(report_schema(), indent=2) + "\n",
        ROOT / "docs" / "findings.md": findings_page(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
