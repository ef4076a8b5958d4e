"""Scores `explain` on a set of labelled logs: python -m maintenance.log_scores FILE

A label has the acceptable `codes`, and the words that the answer `must_say`. With no codes, any
finding will do. `not_ort` marks another program's failure.
"""

import argparse
import json
from pathlib import Path

from ortdoctor.collect.log_text import clean
from ortdoctor.collect.pasted_text import pasted_pieces
from ortdoctor.diagnose.pasted_log import diagnose_log
from ortdoctor.output.log import render_log
from ortdoctor.output.style import Style

LABELLED = Path(__file__).parent.parent / "tests" / "logs" / "labelled"


def labels_in(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def explained(text):
    return diagnose_log(pasted_pieces([clean(text)]))


def shortfall(label):
    """None where the answer is right."""
    report = explained(label["text"])
    findings = [finding for group in report.groups for finding in group]
    if label.get("not_ort"):
        blames = any(each.severity == "error" for each in findings)
        return "it takes another program's failure for ORT's" if blames else None
    right = [each for each in findings[:3] if each.code in label["codes"] or not label["codes"]]
    if not right:
        return f"the first causes are {[each.code for each in findings[:3]]}"
    if all((fix.command or "").startswith("ortdoctor") for each in right for fix in each.fixes):
        return "it has no fix"
    # A quotation of the log adds nothing, so it does not count.
    lines = render_log(report, Style(width=10_000)).splitlines()
    said = "\n".join(line for line in lines if not line.startswith("  line ")).lower()
    unsaid = [words for words in label["must_say"] if words.lower() not in said]
    return f"it does not say {unsaid}" if unsaid else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--answers", action="store_true", help="print every answer")
    arguments = parser.parse_args()
    results = [(label, shortfall(label)) for label in labels_in(arguments.file)]
    for label, problem in results:
        if problem or arguments.answers:
            print(f"{label['source']} ({label['cause']}): {problem or 'right'}")
        if arguments.answers:
            print(render_log(explained(label["text"]), Style()))
    for title, not_ort in (("ORT's failures", False), ("other programs' failures", True)):
        own = [problem for label, problem in results if label.get("not_ort", False) == not_ort]
        print(f"{title}: {own.count(None)} of {len(own)} right")


if __name__ == "__main__":
    main()
