import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.output.redaction.identity import Identity
from ortdoctor.output.redaction.redactor import Redactor
from ortdoctor.output.redaction.report import redact
from ortdoctor.output.redaction.shapes import is_ordinary
from tests.bundle.samples import essence, sample

SECRET = "Zq8wX2vB7nM4kL9pR3tY6uH1jD5fG0sAcE42"
UUID = "8932f937-d72c-4106-c12f-20bd9faed9f6"


def redacted(*texts, **identity):
    redactor = Redactor(Identity(**identity), [(text, "stderr") for text in texts])
    return [redactor(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ada/x:/home/bob/y:/home/ada", "/home/{user}/x:/home/{user}-2/y:/home/{user}"),
        (r"C:\Users\Ada Byron\x;c:\users\ada byron", r"C:\Users\{user}\x;c:\users\{user}"),
        (r"'C:\\Users\\O'Neil\\x'", r"'C:\\Users\\{user}\\x'"),
        ("/mnt/c/Users/ADABYR~1/x in /Users/zoë.", "/mnt/c/Users/{user}/x in /Users/{user}-2."),
        ("/home/ada /tmp/ada-7 Canada %2Fada", "/home/{user} /tmp/{user}-7 Canada %2F{user}"),
        ("/tmp/pytest-of-ada/x", "/tmp/pytest-of-{user}/x"),
        ("mail ada.b@example.org.", "mail {user}."),
        ("hostname=node7x.corp.example ; on node7x", "hostname={host} ; on {host}-2"),
        (r"\\fileserver\share\a.dll", r"\\{host}\share\a.dll"),
        (f"GPU-{UUID},MIG-1{UUID[1:]},GPU-{UUID}", "GPU-{id},MIG-{id}-2,GPU-{id}"),
        ("Serial Number     : 1324021023456", "Serial Number     : {id}"),
        ("https://ada:p@ss%21@example.org/x", "https://{secret}@example.org/x"),
        (f"?a=1&sig={SECRET}&b=2 and {SECRET}", "?a=1&sig={secret}&b=2 and {secret}"),
        ("--password abc --api-key=x1 -v", "--password {secret}-2 --api-key={secret} -v"),
        ("['--token', 'abc']", "['--token', '{secret}']"),
        ('{"client_secret": "two words"}', '{{"client_secret": "{secret}"}}'),
        (f"Authorization: Bearer {SECRET}", "Authorization: Bearer {secret}"),
        (f"/cache/ghp_{SECRET}/lib hf_{SECRET}", "/cache/{secret}/lib {secret}-2"),
        (f"OPENAI_KEY={SECRET} DB_PASS='a b'", "OPENAI_KEY={secret} DB_PASS='{secret}-2'"),
        (f"'wandb_key': '{SECRET}'", "'wandb_key': '{secret}'"),
        ("Uid=sa;Pwd=abc;", "Uid=sa;Pwd={secret};"),
        (f"s3://id:ab/{SECRET}@bucket/x", "s3://{secret}@bucket/x"),
        (
            f"https://hooks.slack.com/services/T0/{SECRET}",
            "https://hooks.slack.com/services/{secret}",
        ),
        (f"Cookie: a={SECRET}; b=1", "Cookie: {secret}"),
        ("curl -s -u ada:abc x", "curl -s -u {secret} x"),
        (r"D:\OneDrive - Initech GmbH\x", r"D:\OneDrive - {host}\x"),
        (r"\\?\UNC\fileserver\share", r"\\?\UNC\{host}\share"),
        ("smb-share:server=nas7x,user=bobby/m", "smb-share:server={host},user={user}/m"),
        ("/mnt/c/Users/Ada Byron:/usr/bin", "/mnt/c/Users/{user}:/usr/bin"),
        ("/homes/ada/x /media/bobby/disk", "/homes/{user}/x /media/{user}-2/disk"),
        (f"AKIA{SECRET[:16].upper()}", "{secret}"),
        (f"eyJ{SECRET}.{SECRET}.{SECRET}", "{secret}"),
    ],
)
def test_a_shape(text, expected):
    names = {kind: f"redacted-{kind}" for kind in ("user", "host", "id", "secret")}
    (result,) = redacted(text)
    assert re.sub(r"-\d\b", "", result) == re.sub(r"-\d\b", "", expected.format(**names))
    assert len(set(re.findall(r"redacted[\w-]+", result))) == len(
        set(re.findall(r"\{[a-z]+\}(?:-\d)?", expected))
    )
    assert redacted(result) == [result]


@pytest.mark.parametrize(
    "text",
    [
        "nvidia-cudnn-cu12 9.20.0.48, driver 550.54.14",
        "memcpy@GLIBC_2.14 cudaFree@libcudart.so.12 cufftPlan@libcufft.so python@3.11",
        "/usr/lib/jvm/Contents/Home/lib /home/libfoo.so.1 /home/linuxbrew/lib",
        r"C:\Users\Public\x \\?\C:\x 'D:\\a\\b' C:\Program Files (x86)\\a\\b",
        "PWD=/srv/app past_key: present.0.decoder.key cache_key=resnet /srv/media/clips/a.mp4",
        "http://example.org:8080/a/b@v2",
        "token_type_ids tokens=5 onnxruntime::Token::Next() /usr/lib/cuda/lib64",
    ],
)
def test_what_is_nobodys_survives(text):
    assert redacted(text, users=("lib", "cuda", "9.20"), hosts=("x86", "ubuntu")) == [text]


def test_a_user_called_lib_goes_only_from_the_home_folder():
    assert redacted("/home/lib/venv/lib/libc.so", users=("lib",), homes=("/home/lib",)) == [
        "/home/redacted-user/venv/lib/libc.so"
    ]


def test_a_home_in_another_place():
    texts = redacted("/nfs/acme/lib/a:/usr/lib", users=("lib",), homes=("/nfs/acme/lib",))
    assert texts == ["/redacted-home/a:/usr/lib"]


def test_a_variables_value_goes_unless_it_is_a_fact_of_the_install():
    variables = {"CUSTOMER": "Initech GmbH", "ENV": "my-project", "DB_PASS": "hunter2!"}
    texts = [("/opt/my-project/hunter2!", "path"), ("Initech GmbH in my-project", "stdout")]
    redactor = Redactor(Identity(variables=variables), texts)
    assert [redactor(*pair) for pair in texts] == [
        "/opt/my-project/redacted-secret-2",
        "redacted-secret in my-project",
    ]


@pytest.mark.parametrize("key", ["auth_key", "auth"])
def test_an_option_that_is_named_as_a_credential(key):
    snapshot = sample()
    request = replace(snapshot.request, provider_options={"": {key: "k", "device_id": "0"}})
    result = redact(diagnose(replace(snapshot, request=request)), Identity())
    assert result.report.snapshot.request.provider_options == {
        "": {key: "redacted-secret", "device_id": "0"}
    }


NAMES = st.from_regex(r"[a-zé][a-z0-9._-]{1,10}[a-z]", fullmatch=True)


@given(NAMES, NAMES, st.sampled_from([*"/\\:;= '\n"]))
def test_names_go_and_paths_still_compare(one, other, separator):
    paths = [f"/home/{one}/a", f"/home/{other}/a", f"/home/{one}/a/b"]
    *after, loose = redacted(*paths, f"0{separator}{one}{separator}0", users=(one,))
    assert (after[0] == after[1]) == (one == other)
    assert after[2] == after[0] + "/b"
    assert re.fullmatch(r"/home/redacted-user(-2)?/a", after[0])
    assert is_ordinary(one) or loose == f"0{separator}{after[0][6:-2]}{separator}0"


@given(st.lists(st.one_of(st.text(), st.sampled_from(["/home/", "://", "@", "token=", "\\\\"]))))
def test_any_text_can_be_redacted_and_the_name_is_gone(parts):
    (result,) = redacted("lovelace".join(["", *parts]), users=("lovelace",))
    assert "lovelace" not in result


def check_same_findings(name, *, home):
    before = diagnose(sample(home, f"\nhostname={name}-pc ; {name}"))
    after = redact(before, Identity((name,), (home,)))
    assert essence(encode(after.report.findings)) == essence(encode(before.findings))
    assert after.report.findings[0].confidence == "proven"  # so its trial is still found
    assert after.same_findings
    text = json.dumps(encode(after.report), ensure_ascii=False)
    assert f"{home}/project" not in text
    return after, text


@settings(max_examples=6)
@given(st.from_regex(r"[a-z]{2}q[a-zé]{2}x( [A-Z]zq)?", fullmatch=True))
def test_a_redacted_snapshot_gives_the_same_findings(name):
    _, text = check_same_findings(name, home=f"/home/{name}")
    assert name not in text


@pytest.mark.parametrize("name", ["lib", "cuda", "fallback", "libcuda", "cublas"])
def test_a_user_named_like_a_part_of_the_install(name):
    _, text = check_same_findings(name, home=f"/home/{name}")
    assert "site-packages/nvidia/cublas/lib/libcublas.so.12" in text
