"""Secrets that real programs have escaped, masked by the server and by a pod's sed or awk."""

import base64
import html
import io
import json
import os
import pprint
import re
import shlex
import subprocess
import textwrap
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from rota.backends.kubernetes.render import masks, scripts
from rota.backends.masking import Masker
from tests.support import needs

SECRETS = [
    "Zq7a/Zq7b'Zq7c\"é",
    "'Zq7d\\\\\"Zq7e $`!&<Zq7f>%41+=''",
    "-----BEGIN Zq7g-----\nZq7h+Zq7i/\r\n\tZq7j==\n",
    "[Zq7k]^(ж😀){Zq7l}*?|.\\",
]
SHELL = 'printf "%q\\n" "$S" 2>/dev/null; export -p | grep -A3 " S="; set -x; : "$S" "a $S z"'


def escaped(secret):
    once = [
        *(repr(secret), repr(f'"{secret}'), ascii(secret), repr(secret.encode()), shlex.quote(secret)),
        *(json.dumps(secret), json.dumps(secret, ensure_ascii=False).replace("/", "\\/")),
        *(quote(secret), quote(secret, safe=""), quote_plus(secret), html.escape(secret), escape(secret)),
        secret.encode("ascii", "xmlcharrefreplace").decode(),
    ]
    for style in (None, '"'):
        yaml = YAML(typ="safe", pure=True)
        yaml.default_style, yaml.allow_unicode = style, not style
        yaml.dump([secret], text := io.StringIO())
        once.append(text.getvalue())
    for shell, locale in ((["bash"], "C"), (["bash"], "C.UTF-8"), (["sh"], "C")):
        env = {"S": secret, "LC_ALL": locale, "PATH": os.defpath}
        ran = subprocess.run([*shell, "-c", SHELL], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        once.append(ran.stdout.decode())
    again = [repr(secret), json.dumps(secret), quote(secret), html.escape(secret)]
    twice = [each(text) for text in again for each in (repr, json.dumps, quote, html.escape, shlex.quote)]
    return "\n".join([secret, *once, *twice, json.dumps(json.dumps(json.dumps(secret))), ""]).encode()


def by_the_server(secrets, data, size=7):
    masker = Masker(secrets)
    return b"".join(masker.feed(data[at : at + size]) for at in range(0, len(data), size)) + masker.finish()


@pytest.fixture(params=["server", "sed", "awk"])
def mask(request, tmp_path):
    def in_a_pod(secrets, data):
        for name, program in masks.programs(secrets).items():
            (tmp_path / name.split()[-1]).write_bytes(program.encode())
        command = ["/bin/sh", "-c", scripts.MASK, "mask", tmp_path]
        env = {"PATH": str(tmp_path / "bin")}
        return subprocess.run(command, input=data, stdout=subprocess.PIPE, env=env, check=True).stdout

    if request.param == "awk":
        (tmp_path / "bin").mkdir()
        for applet in ("sed", "awk", "head", "wc"):
            (tmp_path / "bin" / applet).symlink_to(needs.program("busybox"))
    return by_the_server if request.param == "server" else in_a_pod


def test_no_escape_shows_a_secret(mask):
    for secret in SECRETS:
        data = escaped(secret)
        shown = mask([secret], data + b"done\n").splitlines()
        assert ([line for line in shown if b"Zq7" in line], shown[-1]) == ([], b"done")


def test_nor_does_base64_or_a_part_of_a_parsed_secret(mask):
    secret, word = "made-up>?~" * 8, "x7Kq2mZp9Lw4Tn8B"
    encoded = [base64.b64encode(f"{user}:{secret}".encode()) for user in ("a", "ab", "abc")]
    encoded += [base64.urlsafe_b64encode(secret.encode()), base64.encodebytes(secret.encode()).strip()]
    shown = mask([secret, json.dumps({"key": word})], b"\n".join([*encoded, word.encode(), b""]))
    assert [line for line in shown.splitlines() if b"***" not in line or len(line) > 12] == []


STRUCTURED = {
    "postgresql://lab:Zq7%40hunter@db.lab:5432/main?sslmode=require": ["Zq7%40hunter", "Zq7@hunter"],
    "redis://:Zq7p@ss@cache:6379/0,redis://a:Zq7/two@b": ["Zq7p@ss", "Zq7/two"],
    "lab:Zq7dsn@tcp(db.lab)/main": ["Zq7dsn"],
    "https://store.lab/c?sv=2024-01-01&sig=Zq7a%2Bb1c2&sort_key=val_loss": ["Zq7a+b1c2"],
    "host=db.lab password=Zq7libpq user=lab": ["Zq7libpq"],
    r"host=db.lab password='Zq7 it\'s' ssl=true": ["Zq7 it's"],
    "Server=db.lab;Pwd={Zq7;}}x};AccountKey=Zq7/k==;Encrypt=true": ["Zq7;}x", "Zq7/k=="],
    '{"type": "service_account", "db": {"password": "Zq7\\u00e9", "url": "amqp://u:Zq7in@h"}}': [
        "Zq7é",
        "Zq7in",
    ],
    "[default]\naws_secret_access_key = Zq7/ini\nregion = us-east-1": ["Zq7/ini"],
    "postgres://postgres:postgres@db.lab/main": [":postgres@"],
    "mysql://vision:vision@db.lab/main": [":vision@"],
    "host=db.lab password=123456": ["password=123456"],
    '{"password": "loss", "pad_token": "<pad>", "metric_key": "top5_accuracy"}': [],
}


def test_the_credentials_in_a_secret_are_masked_alone_and_its_other_parts_are_not(mask):
    harmless = (
        b"db.lab lab main 5432 require true service_account us-east-1 2024-01-01 <pad>\n"
        b"::metric step=123456 val_loss=0.5 top5_accuracy=1\n::value db=postgres team=vision\n"
    )
    parts = [part for each in STRUCTURED.values() for part in each]
    printed = "".join(f"is {part}\n" for part in parts).encode()
    assert mask(STRUCTURED, printed + harmless) == b"is ***\n" * len(parts) + harmless


def test_a_passphrase_is_masked_wherever_its_line_is_broken(mask):
    phrase = " ".join(f"Zq7{word}" for word in [*"abcdefghijklmnopqrstuv", "it's", "end"])
    texts = [textwrap.fill(f"it is {phrase}", 30), "Zq7a    train.py:12\n   " + phrase[5:]]
    texts.append(textwrap.fill(phrase, 30).replace("\n", "\x1b[0m \r\n\x1b[32m"))
    for width in (10, 40, 80):
        texts.append(pprint.pformat({"database": {"phrase": phrase, "same": phrase}}, width=width))
        for style in (None, "'", ">"):
            yaml = YAML(typ="safe", pure=True)
            yaml.default_style, yaml.width = style, width + 20
            yaml.dump({"a": {"b": {"c": {"d": {"e": {"phrase": phrase}}}}}}, text := io.StringIO())
            texts.append(text.getvalue())
    texts.append('"Zq7a\\\n    \\' + phrase[4:])
    innocent = b"\nZq7a\nZq7a Zq7b\n\n1.0\nZq7c\nZq7a\n"
    shown = mask([phrase], "\n".join(texts).encode() + innocent)
    assert shown.endswith(innocent)
    assert (shown.count(b"***"), b"Zq7" in shown.removesuffix(innocent)) == (len(texts) + 3, False)


def test_colours_within_a_secret_do_not_show_it(mask):
    # Rich takes `ab:abc7` for an IPv6 address.
    url = b"db:\x1b[35m//\x1b[0ml\x1b[1;92mab:abc7\x1b[0mZq7-\x1b[1;36m12\x1b[0m@host\n"
    other = b"\x1b[32mabc7\x1b[0m \x1b[1m\n"
    shown = mask(["postgresql://lab:abc7Zq7-12@host"], url + other)
    assert shown.endswith(other)
    assert re.sub(rb"\x1b.*?m", b"", shown) == b"db://lab:***@host\nabc7 \n"


def test_all_else_is_left_as_it_is(mask):
    secrets = [*SECRETS, "1234", "us-east-1", "org/resnet50pretrained"]
    data = b"us_east_1 resnet50pretrained \xff\xfe\r50%\x1b[0m \\n 0.1234 12345 1234.5 " + b"x" * 200_000
    assert mask(secrets, data + b"\n1234 1234. us-east-1\n") == data + b"\n*** ***. ***\n"


@pytest.mark.parametrize("mask", ["sed"], indirect=True)
def test_a_pod_leaves_out_a_line_that_would_take_the_tasks_memory(mask):
    shown = mask(["made/up"], b"x" * 200_000_000 + b"made/up\nand made/up\n")
    assert shown.strip().startswith(b"[rota: gap:")
    assert shown.endswith(b"]\nand ***\n")


def test_the_most_secrets_that_a_job_can_have_fit_in_a_kubernetes_secret():
    secrets = [base64.b64encode(os.urandom(45)).decode() for _ in range(4000)]
    assert sum(map(len, masks.programs(secrets).values())) < 500_000


@settings(max_examples=60)
@given(
    st.lists(st.text("a\\'% \n", min_size=4, max_size=6), min_size=1, max_size=2),
    st.lists(
        st.sampled_from(["a", "\\", "'", "%", "25", "%27", " ", "\n", "\\n", "\x1b[1m", "\x1b", 0, 1]),
        max_size=20,
    ),
    st.integers(1, 5),
)
def test_the_result_does_not_depend_on_the_writes(secrets, pieces, size):
    data = "".join(each if isinstance(each, str) else repr(secrets[-each]) for each in pieces).encode()
    assert by_the_server(secrets, data, size) == by_the_server(secrets, data, len(data) + 1)


def test_a_long_secret_that_nearly_repeats_is_masked_in_linear_time():
    secret = "a/" * 20_000 + "x"
    shown = by_the_server([secret], b"a/" * 50_000 + b"\n" + json.dumps(secret).encode(), 65_536)
    assert shown.replace(b"*", b"").endswith(b'\n""')


def test_only_what_may_begin_a_secret_is_held_back():
    masker = Masker(SECRETS)
    assert masker.feed(b"\r 50%|##  | 1/2 [loss=0.1] Zq7a%2") == b"\r 50%|##  | 1/2 [loss=0.1] "
    assert masker.feed(b"0:") == b"Zq7a%20:"
