"""What the tests of pipelines, images and pods share."""

import dataclasses
import functools
import os
import re
import sys
from pathlib import Path

from fixtures.cache import cached, remove_unused
from fixtures.cases import all_recipes
from fixtures.doctor import checkout, source_digest
from fixtures.environments import find_python, python_of, shared_venv
from fixtures.fingerprint import tree_digest
from fixtures.tools import run, tool
from ortdoctor.facts.report import Finding, Fix, ProviderResult, Report
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Platform, TargetFacts

CUDA = "CUDAExecutionProvider"
NOBODY = 65534


def case_of(name, **changes):
    return dataclasses.replace(all_recipes()[name].build(), **changes)


def venv_of(name):
    return case_of(name).arguments[-1]


def code_blocks(page, language):
    text = (checkout() / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def report_saying(text, verdict="fail", **fields):
    """A report with this text in every place that a target can fill."""
    fix = Fix(text, command=text, code=text)
    finding = Finding("library-missing", "error", "observed", CUDA, text, (text,), fixes=(fix,))
    fields = {
        "providers": (ProviderResult(CUDA, True, "fallback"), ProviderResult(CPU, True, "works")),
        "findings": (finding,),
        "not_checked": (),
        **fields,
    }
    snapshot = Snapshot(TargetFacts("python", text, Platform("linux")))
    return Report(1, verdict, "full", snapshot=snapshot, **fields)


@functools.cache
def built_pyz():
    sources = sorted((checkout() / "maintenance").glob("pyz*.py"))
    archive = _doctor_pyz(source_digest(), tree_digest(*sources))
    remove_unused("doctor-pyz-*", hours=1)
    return archive


@cached
def _doctor_pyz(folder, *_digests):
    builder = [python_of(shared_venv("pip")), checkout() / "maintenance" / "pyz.py"]
    run(*builder, "--output", folder / "ortdoctor.pyz", "--python", find_python("3.13"))
    return folder / "ortdoctor.pyz"


def as_nobody(*needed):
    """bubblewrap's options, and a prefix for the command, to run as a user who owns nothing.

    root's home is closed to others, so the `needed` folders are mounted again inside an open one.
    """
    if os.geteuid() != 0:
        return [], []
    home = os.path.expanduser("~")
    mounts = ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--tmpfs", home]
    for folder in (*needed, sys.base_prefix, find_python("3.11").parent.parent):
        for parent in reversed(Path(folder).parents):
            if parent.is_relative_to(home):
                mounts += ["--dir", parent]
        mounts += ["--ro-bind", folder, folder]
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]
    return [*mounts, "--remount-ro", home], [tool("setpriv"), *user]
