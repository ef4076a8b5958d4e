"""A report as someone would see it who runs the doctor from their project's folder."""

import re

from fixtures.cache import cache_root
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.walk import map_texts
from ortdoctor.output.essentials import essential_findings
from ortdoctor.output.plan import plan_parts
from ortdoctor.output.saved_reports import parse_snapshot
from ortdoctor.output.snippets import snippets
from ortdoctor.output.wording import is_planned, recommended

PROJECT = "/home/me/project"
JARGON = r"canar(?:y|ies)|at stage|(?:image|host) at fault|the loader\b"


def _either_slash(path):
    return r"[/\\]".join(map(re.escape, re.split(r"[/\\]", path)))


def seen_from_project(saved):
    """The report of a saved snapshot, with each fixture's folder moved into the project's."""
    snapshot = parse_snapshot(saved.encode(), "the report")
    fixture = re.compile(_either_slash(str(cache_root())) + r"[/\\]([\w.+-]+-[0-9a-f]{12})")
    here = re.sub(r"^\w:", "", snapshot.target.working_folder or "")
    places = {}
    if snapshot.python and (venv := fixture.search(snapshot.python.executable)):
        places[venv[1]] = f"{PROJECT}/.venv"
    if own := fixture.search(here):
        places[own[1]] = PROJECT

    def spelt_like(match, path):
        return path.replace("/", match[0][0])

    def move(match):
        return spelt_like(match, places.setdefault(match[1], f"{PROJECT}/part{len(places)}"))

    def moved(text, _label):
        if len(here) > 1 and not own and not snapshot.target.root:
            text = re.sub(_either_slash(here), lambda match: spelt_like(match, PROJECT), text)
        return fixture.sub(move, text)

    return diagnose(map_texts(snapshot, moved))


def commands_shown(report):
    """Every line that the default text offers for pasting."""
    parts = plan_parts(report, in_full=False)
    blocks = [block for part in parts for each in part.paragraphs for block in each.snippets]
    for finding in essential_findings(report):
        if finding.severity != "note" and not is_planned(finding, report):
            for fix in recommended(finding)[:1]:
                blocks += snippets(report.snapshot, fix)
    return [line for block in blocks for line in block.lines]
