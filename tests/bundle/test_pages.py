"""Markdown and HTML, read by a real parser and a real browser."""

import html
import json
import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fixtures.tools import tool
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.walk import map_texts
from ortdoctor.output import html as page
from ortdoctor.output import markdown
from ortdoctor.output.style import Style
from tests.bundle.samples import FORMAT_1, sample

MARKUP = [
    *("<img src=x onerror=alert(1)>", "</pre></details><h1>", "[a](http://b)", "![a](b)", "`"),
    *("\n```\n# a", "**a**", "_a_", "|", "&amp;", "\\", " ", "@a", "#1", "www.a.org", '"', "- "),
]
SNAPSHOT = sample()


def report_with(text):
    """With that text in every path, message and version."""

    def insert(old, label):
        if label in ("version", "release", "package", "stderr"):
            return text + old
        return old.replace("/project/", f"/{text}/")

    return diagnose(map_texts(SNAPSHOT, insert))


def outline(text):
    """The markup that a reader would see, less code spans, and the text outside code."""
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    inline = [child for block in blocks for child in block.children or ()]
    markup = [
        token.type for token in (*blocks, *inline) if token.type not in ("text", "code_inline")
    ]
    return markup, "".join(token.content for token in inline if token.type == "text")


def test_markdown_answers_the_issue_form(doctor):
    text = doctor("report", FORMAT_1, "--format", "markdown").stdout
    answers = dict(re.findall(r"^### (.+)\n\n(.+)$", text, re.MULTILINE))
    assert answers["Describe the issue"].startswith("**FAIL**: ")
    assert answers["ONNX Runtime Version or Commit ID"] == "1.22.0"
    assert (answers["Platform"], answers["Architecture"]) == ("Linux", "X64")
    assert (answers["ONNX Runtime API"], answers["Execution Provider"]) == ("Python", "CUDA")
    assert "| CUDA | FAIL | falls back to the CPU |" in text


@settings(max_examples=12)
@given(st.lists(st.sampled_from(MARKUP), min_size=1).map("".join))
def test_text_stays_text(text):
    plain, marked = report_with("x"), report_with(text)
    markup, prose = outline(markdown.render_as_is(marked, Style()))
    assert markup == outline(markdown.render_as_is(plain, Style()))[0]
    assert not re.search(r"[@#]|://|www\.", prose)  # which GitHub would link
    tags = [re.findall("<[^>]*>", page.render(each, Style())) for each in (plain, marked)]
    assert tags[0] == tags[1]


MEASURE = """<script>
onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page, contentWindow: view}) => {
    const style = view.getComputedStyle(page.body), all = (s) => [...page.querySelectorAll(s)];
    const broken = all("code.broken").filter((e) => e.checkVisibility()).map((e) => e.textContent);
    all("details").forEach((fold) => fold.open = true);
    const script = page.createElement("script");
    script.textContent = "window.ran = true";
    page.body.append(script);
    return {
      colours: [style.backgroundColor, style.color], verdict: all("h1")[0].innerText, broken,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      fetched: view.performance.getEntriesByType("resource").length, ran: !!view.ran,
    };
  }));
</script>"""


@pytest.mark.full
def test_the_page_in_a_browser(tmp_path):
    source = html.escape(page.render(report_with("".join(MARKUP)), Style()))
    views = ("width: 1100px; color-scheme: light", "width: 340px; color-scheme: dark")
    frames = "".join(f'<iframe style="{view}" srcdoc="{source}"></iframe>' for view in views)
    (tmp_path / "frames.html").write_text(f"<!DOCTYPE html>{MEASURE}{frames}", encoding="utf-8")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --dump-dom"""
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [tool("chromium"), *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]

    done = subprocess.run(
        [*command, (tmp_path / "frames.html").as_uri()], capture_output=True, text=True, timeout=600
    )

    light, dark = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout)[1]))
    assert light["colours"] == ["rgb(255, 255, 255)", "rgb(31, 35, 40)"]
    assert dark["colours"] == ["rgb(15, 19, 24)", "rgb(230, 237, 243)"]
    for view in light, dark:
        assert view["verdict"].startswith("FAIL")
        assert "libcublasLt.so.12  MISSING" in view["broken"]
        assert not any("nvinfer" in name for name in view["broken"])  # TensorRT is not required
        assert (view["overflow"], view["fetched"], view["ran"]) == (0, 0, False)
