"""Which of the places that build a pip, uv, conda or variable fix the scorecard has run."""

import ast
import json
import sys
from pathlib import Path

from fixtures.doctor import checkout
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.output.saved_reports import parse_snapshot

BUILDERS = {
    "install_fix", "replace_fix", "replace_ort_fix",
    "variable_fix", "library_path_fix", "drop_entry_fix",
}  # fmt: skip
RULES = checkout() / "ortdoctor" / "diagnose" / "rules"


def every_site():
    """Each call of a builder, as a path below rules/ and a line."""
    return {
        (path.relative_to(RULES).as_posix(), node.lineno)
        for path in RULES.glob("*/*.py")
        if path.parent.name != "common"
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in BUILDERS
    }


def sites_behind(report, commands):
    """Those that built any of these commands, found by diagnosing the report's snapshot again."""
    sites = set()

    def watch(frame, event, fix):
        is_built = event == "return" and frame.f_code.co_name in BUILDERS and fix
        command = spelt(snapshot, fix).command if is_built else None
        if command and any(line.endswith(command) for line in commands):
            caller = Path(frame.f_back.f_code.co_filename)
            sites.add((f"{caller.parent.name}/{caller.name}", frame.f_back.f_lineno))

    snapshot = parse_snapshot(json.dumps(report).encode(), "the report")
    sys.setprofile(watch)
    try:
        diagnose(snapshot)
    finally:
        sys.setprofile(None)
    return frozenset(site for site in sites if not site[0].startswith("common/"))
