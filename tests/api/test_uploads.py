"""Folders are sent by content: a list of entries, and the files that their owner has not stored before."""

import hashlib
import json
import os
import socket
from urllib.parse import urlsplit

import pytest

from rota.client import hashes
from rota.client.inputs import Input
from rota.home import Home
from tests.support.http import request
from tests.support.waiting import eventually

SHA = hashlib.sha256(b"data").hexdigest()


def body_of(rows, *contents):
    listing = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    return (
        listing
        + b"\n"
        + b"".join(hashlib.sha256(each).hexdigest().encode() + b"\n" + each for each in contents)
    )


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (body_of([["../a", "file", 4, SHA]], b"data"), "would escape"),
        (body_of([["a", "link", 0, "../b"]]), "outside its folder"),
        (body_of([["a", "link", 0, "b"], ["a/c", "file", 4, SHA]], b"data"), "not a folder"),
        (body_of([["a", "folder", 0, ""]] * 2), "twice"),
        (body_of([["a", "device", 0, ""]]), "is not a file"),
        (body_of([["a", "file", 4, "../secret.key"]]), "is not a file"),
        (body_of([["a", "file", 4, SHA, 1]], b"data"), "line 1 of the list"),
        (body_of([["a", "file", 3 * 1024**3, SHA]]), "holds more than"),
        (body_of([["a", "file", 4, SHA]], b"data")[:-1] + b"!", "does not have its listed size and SHA-256"),
        (body_of([["a", "file", 4, "1" * 64]]), "was not sent"),
        (b'["a", "folder", 0, ""]\n', "line 2 of the list"),
    ],
)
def test_a_bad_tree_is_refused(local, body, told):
    status, answer = request(local, "POST", "/api/v1/trees?purpose=code", body)
    assert status in (413, 422)
    assert told in answer["message"]


def test_a_stored_file_cannot_be_listed_with_another_size(local):
    content = os.urandom(8)
    row = ["a", "file", 8, hashlib.sha256(content).hexdigest()]
    assert request(local, "POST", "/api/v1/trees", body_of([row], content))[0] == 201
    assert request(local, "POST", "/api/v1/trees", body_of([["b", *row[1:]]]))[0] == 201
    assert request(local, "POST", "/api/v1/trees", body_of([["b", "file", 1, row[3]]]))[0] == 422


def test_only_the_changed_file_of_code_is_sent_again(local, tmp_path, monkeypatch):
    (tmp_path / "weights").write_bytes(os.urandom(100_000))
    transport, sizes = local.client._transport, []

    def counting(path, body, send=transport.send, **query):
        sizes.append(body.size)
        return send(path, body, **query)

    monkeypatch.setattr(transport, "send", counting)
    for script in ("true", "true", "exit 0"):
        (tmp_path / "run").write_text(script)
        local.run("test -s weights && sh run", code=".")
    assert [size > 100_000 for size in sizes] == [True, False]


def test_an_interrupted_upload_leaves_nothing(local):
    content, url = os.urandom(4_000_000), urlsplit(local.address.url)
    body = body_of([["a", "file", len(content), hashlib.sha256(content).hexdigest()]], content)
    head = f"POST /api/v1/trees HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: Bearer {local.token.strip()}"

    def partial_files():
        return [name for _, _, names in os.walk(local.home.scratch) for name in names]

    before = partial_files()
    with socket.create_connection((url.hostname, url.port)) as connection:
        connection.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body[:-1000])
        eventually(lambda: partial_files() != before, "the upload to begin")
    eventually(lambda: partial_files() == before, "the partial copy to go")


def test_a_large_file_is_hashed_again_only_if_it_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "_WORTH_KEEPING_BYTES", 0)
    monkeypatch.setattr(hashes, "_SETTLED_NANOSECONDS", 0)
    (file := tmp_path / "data").write_text("one")
    reads, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: reads.append(1) or digest(*given))

    def tree():
        return Input(file, "data", Home(tmp_path / "home")).by_content()["tree"]

    first, status = tree(), file.stat()
    assert (tree(), len(reads)) == (first, 1)
    file.write_text("two")
    # Only the ctime tells of this change, and the clock of a disk moves in steps.
    times = status.st_atime_ns, status.st_mtime_ns
    eventually(
        lambda: os.utime(file, ns=times) or file.stat().st_ctime_ns > status.st_ctime_ns, "a new ctime"
    )
    assert tree() != first
