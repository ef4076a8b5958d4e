"""Shell completion, set up as the manual says."""

import re

import pytest

from fixtures.doctor import checkout, installed_doctor
from fixtures.tools import run

pytestmark = pytest.mark.wheels


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ch", "check"),
        ("check --no-d", "--no-device"),
        ("check --require cpu,cud", "cpu,cuda"),
        ("check --ignore library-of", "library-off-path"),
        ("check --format ju", "junit"),
    ],
)
def test_bash(tmp_path, typed, offered):
    (tmp_path / "pyproject.toml").write_text("[tool.ortdoctor]\nbroken")
    manual = (checkout() / "docs" / "commands.md").read_text(encoding="utf-8")
    script = f"""
        {re.search(r"`(eval .*bash_source.*)`", manual)[1]}
        COMP_WORDS=(ortdoctor {typed}) COMP_CWORD={len(typed.split())}
        $(complete -p ortdoctor | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    env = {"PATH": f"{installed_doctor().parent}:/usr/bin:/bin"}
    assert run("bash", "-c", script, env=env, cwd=tmp_path).split() == [offered]
