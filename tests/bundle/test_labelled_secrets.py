"""A value that the name of a secret labels goes whole, in any common syntax."""

import html
import json
import re
import shlex
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.python import Release
from ortdoctor.output.redaction.identity import Identity
from ortdoctor.output.redaction.report import redact
from ortdoctor.support.secret_names import names_a_secret
from probes.watch_setup import without_secrets
from tests.bundle.samples import sample
from tests.bundle.test_redaction import redacted

WORDS = (
    "password", "db passwd", "api key", "secret key base", "hf token", "token github",
    "aws secret access key", "client secret", "db pass", "private key", "auth token prod",
)  # fmt: skip
SPELLINGS = (
    lambda words: "_".join(words),
    lambda words: "_".join(words).upper(),
    lambda words: "-".join(words),
    lambda words: ".".join(["my", *words]),
    lambda words: words[0] + "".join(word.title() for word in words[1:]),
)
SYNTAXES = {
    "variable": lambda n, v: f"{n}={v}",
    "export": lambda n, v: f"export {n}={shlex.quote(v)}",
    "PowerShell": lambda n, v: f'$env:{n} = "{v}"',
    "cmd": lambda n, v: f'set "{n}={v}"',
    "flag": lambda n, v: f"serve --{n} {shlex.quote(v)} --port 80",
    "flag with =": lambda n, v: f"serve --{n}={shlex.quote(v)} --port 80",
    "argv": lambda n, v: repr(["serve", f"--{n}", v]),
    "INI": lambda n, v: f"{n}   =   {v}",
    "YAML": lambda n, v: f"  {n}:   {v}",
    "YAML with a tab": lambda n, v: f"{n}:\t{v}\r",
    "YAML block": lambda n, v: f"  {n}: |\n    {v}\n    {v}",
    "Kubernetes": lambda n, v: f"  - name: {n}\n    value: {v}",
    "JSON": lambda n, v: json.dumps({n: v, "port": 80}),
    "JSON in JSON": lambda n, v: json.dumps({"body": json.dumps({n: v})}),
    "JSON pair": lambda n, v: json.dumps({"name": n, "value": v}),
    "image variables": lambda n, v: json.dumps({"Env": [f"{n}={v}", "A=1"]}),
    "JSON in HTML": lambda n, v: html.escape(json.dumps({n: v})),
    "dict": lambda n, v: repr({n: v}),
    "bytes": lambda n, v: f"connect({n}={v.encode()!r})",
    "headers": lambda n, v: repr([(n.encode(), v.encode())]),
    "typed": lambda n, v: f'{n}: str = "{v}"',
    "optional": lambda n, v: f"{n}: Optional[str] = {v!r}",
    "wrapped": lambda n, v: f"{n}=SecretStr({v!r})",
    "triple quotes": lambda n, v: f'{n} = """{v}\n{v}"""',
    "subscript": lambda n, v: f'os.environ["{n}"] = "{v}"',
    "call": lambda n, v: f'setenv("{n}", "{v}", 1);',
    "default": lambda n, v: f'os.getenv("{n}", default="{v}")',
    "setter": lambda n, v: f'builder.{n}("{v}").build();',
    "list": lambda n, v: json.dumps({n: [v, f"{v}1"], "port": 80}),
    "list on lines": lambda n, v: json.dumps({n: [v, f"{v}1"]}, indent=2),
    "C array": lambda n, v: f'const char {n}[] = "{v}";',
    "C++": lambda n, v: f'std::string {n}{{"{v}"}};',
    "R": lambda n, v: f'{n} <- "{v}"',
    "Markdown": lambda n, v: f"**{n}**: {v}",
    "remark": lambda n, v: f"{n} (str): {v}",
    "wide colon": lambda n, v: f"{n}\uff1a{v}",
    "plist": lambda n, v: f"<key>{n}</key>\n<string>{html.escape(v)}</string>",
    "typed Go": lambda n, v: f'var {n} string = "{v}"',
    "Go": lambda n, v: f'{n} := "{v}"',
    "Rust": lambda n, v: f'Config {{ {n}: Some("{v}") }}',
    "Ruby": lambda n, v: f'{{:{n} => "{v}"}}',
    "C": lambda n, v: f'#define {n} "{v}"',
    "XML element": lambda n, v: f"<{n}>{html.escape(v)}</{n}>",
    "XML CDATA": lambda n, v: f"<{n}>\n <![CDATA[{v}]]>\n</{n}>",
    "XML attribute": lambda n, v: f'<db {n}="{html.escape(v)}"/>',
    "XML pair": lambda n, v: f'<add key="{n}" value="{html.escape(v)}" />',
    "XML entry": lambda n, v: f'<entry key="{n}">{html.escape(v)}</entry>',
    "connection string": lambda n, v: f"Server=db;{n}={v};Database=x",
    "table": lambda n, v: f"| {n}   | {v}   |",
    "colours": lambda n, v: f"\x1b[36m{n}\x1b[0m=\x1b[35m{v}\x1b[0m",
}
PIECE = st.text("abcxyz0189", min_size=1, max_size=8).map("Zq".__add__)


@st.composite
def values(draw):
    """Every piece starts with Zq, so whatever is left of a value shows."""
    value = draw(PIECE)
    for separator in draw(st.lists(st.sampled_from(" ;&,#!@/:$%+"), max_size=3)):
        value += separator + draw(PIECE)
    return value


@pytest.mark.parametrize("syntax", SYNTAXES)
@settings(max_examples=15)
@given(st.sampled_from(WORDS), st.sampled_from(SPELLINGS), values(), st.booleans())
@example("password", SPELLINGS[0], "Zq1;Zq2 Zq3", False)
def test_the_whole_value_goes(syntax, words, spelling, value, stamped):
    text = SYNTAXES[syntax](spelling(words.split()), value)
    if stamped and "\n" not in text:
        text = f"2025-01-01 10:00:00 INFO {text}"
    (result,) = redacted(f"before\n{text}\nafter")
    assert "Zq" not in result
    assert re.fullmatch(r"(?s)before\n.*redacted-secret.*\nafter", result)
    assert redacted(result) == [result]


@pytest.mark.parametrize(
    "text",
    [
        "ENV HF_TOKEN Zq12345",
        "machine example.org login me password Zq12345",
        "the password is Zq12345",
        "API key: Zq12345",
        "[password] Zq12345",
        "GET /a%3Fpassword%3DZq12345%26b",
        r'{"password": "Zq1\"Zq2"}',
        'password = "Zq1 Zq2',
        "password: 'Zq1''Zq2'",
        "PGPASSWORD=Zq1",
        "docker login -u me -p Zq1 example.org",
        "mysql -u root -pZq1 db",
        "sshpass -p Zq1 ssh -p 22 box",
        "token=Zq1x2y3 was refused\nretrying with Zq1x2y3",
        r"b'a=1\napi_key=Zq1\n'",
    ],
)
def test_another_form(text):
    assert "Zq" not in redacted(text)[0]


@pytest.mark.parametrize(
    "text",
    [
        "CACHE_KEY=onnxruntime-gpu trt_build_heuristics_enable=1 tokenizer=bert max_tokens=12",
        "[token] refreshed in 3 s",
        "Token indices sequence length is longer than 512",
        "optimisation pass 3of4 failed; bypass=1 keyword: x monkey=2",
        "/opt/secret:/usr/lib password_file=/run/db token: None",
        "past_key_values.0.key: float32 Invalid key: gpu_mem_limit",
        'File "/app/token.py", line 3',
        'outputs.keys("logits") {"keys": ["input_ids", "mask"]} read_token(path)',
        "docker run -p 80:80 app; mysql -u root -p db",
    ],
)
def test_what_labels_no_secret_stays(text):
    assert redacted(text) == [text]


@pytest.mark.parametrize(
    "prompt",
    [
        "(venv) grace@hopper7:~/app$ python a.py",
        "[grace@hopper7 app]$ python a.py",
        "grace@hopper7 app % python a.py",
        "grace@hopper7 MINGW64 /c/app",
        "grace@hopper7.corp.example:/srv# ls",
    ],
)
def test_the_prompt_of_another_machine_goes(prompt):
    (result,) = redacted(prompt)
    assert "grace" not in result
    assert "hopper7" not in result


@pytest.mark.parametrize("value", ["onnxruntime-gpu", "protobuf", "libcublas.so.12"])
def test_a_secret_that_names_a_package_or_library_blanks_nothing_else(value):
    snapshot = sample()
    installed = (Release("onnxruntime-gpu", "1.22.0"), Release("protobuf", "5.0"))
    report = diagnose(replace(snapshot, python=replace(snapshot.python, installed=installed)))
    result = redact(report, Identity(variables={"API_KEY": value}), [f"API_KEY={value}\n{value}"])
    assert result.logs == (f"API_KEY=redacted-secret\n{value}",)
    count = json.dumps(encode(report.snapshot)).count(value)
    assert json.dumps(encode(result.report.snapshot)).count(value) == count > 0


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_watcher_leaves_out_the_same_options(spelling):
    names = [spelling(words.split()) for words in WORDS]
    assert all(map(names_a_secret, names))
    options = dict.fromkeys([*names, "trt_build_heuristics_enable"], "1")
    assert without_secrets(options) == {"trt_build_heuristics_enable": "1"}
