"""The manual's examples and links are true."""

import doctest
import re
import shlex

import click
import pytest

from fixtures.cases import all_recipes
from fixtures.doctor import checkout
from ortdoctor.cli import COMMANDS, commands
from ortdoctor.facts.catalog import providers
from ortdoctor.options.project_table import KEYS
from tests.support.fixes import installer_variables

PAGES = [checkout() / "README.md", *sorted((checkout() / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(name):
    return (checkout() / name).read_text(encoding="utf-8")


def flags_of(name):
    command = commands.get_command(click.Context(commands), name)
    options = (each for each in command.params if isinstance(each, click.Option))
    return {"--help", *(flag for each in options for flag in (*each.opts, *each.secondary_opts))}


@pytest.mark.full
def test_the_readmes_diagnosis_is_what_the_doctor_prints(doctor, tmp_path):
    shown = re.search(r"```console\n\$ ortdoctor (.*)\n((?s:.*?))```", read("README.md"))
    all_recipes()["numpy2-1.17"].build_private(tmp_path / ".venv")
    outcome = doctor(*shlex.split(shown[1]), cwd=tmp_path, env=installer_variables())
    printed = outcome.stderr + outcome.stdout
    assert doctest.OutputChecker().check_output(shown[2], printed, doctest.ELLIPSIS), printed


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@each_page
def test_command_lines_use_flags_that_exist(page):
    lines = re.findall(rf"ortdoctor ({'|'.join(COMMANDS)}) ([^`\n|&#]*)", page.read_text("utf-8"))
    for name, rest in lines:
        rest = rest.removesuffix(", or -v").partition(", or -v (")[0]  # the last line of a report
        used = set(re.findall(r"(?<!\S)--?[a-z][\w-]*", rest.partition("-- ")[0]))
        assert used <= flags_of(name), f"ortdoctor {name} {rest}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read("README.md")] == []


def test_every_option_of_check_is_in_the_manual():
    manual = read("docs/commands.md")
    assert [flag for flag in flags_of("check") - {"--help"} if flag not in manual] == []


def test_every_setting_is_in_the_manual():
    settings = read("docs/commands.md").partition("## Settings in pyproject.toml")[2]
    assert [key for key in KEYS if f"`{key}`" not in settings] == []


def test_every_provider_is_in_the_manual():
    rows = re.findall(r"^\| [^|]+ \| `([\w-]+)`", read("docs/providers.md"), re.MULTILINE)
    listed = {providers.find(name) for name in rows} - {None}
    assert listed == {provider for provider in providers.PROVIDERS if not provider.remote}
