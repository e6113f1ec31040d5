"""The SDK's HTTP, against a server that answers as each test scripts it."""

import io
import socketserver
import tarfile
import threading
from contextlib import ExitStack, closing

import pytest

from rota.client.download import unpack
from rota.client.transport import Transport
from rota.errors import Unavailable
from rota.home import Home

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n[1]"
BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 6\r\n\r\n<html>"


@pytest.fixture
def answering(tmp_path):
    """Returns a transport whose server sends these responses in turn, and hangs up after each."""

    def start(*responses):
        left = list(responses)

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                while self.rfile.readline().strip():
                    pass
                self.wfile.write(left.pop(0))

        server = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_address[1]}"
        return stack.enter_context(closing(Transport(url, "token", Home(tmp_path))))

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.0 200 OK\r\n\r\n[1]",
        b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n[1]",
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK,
        b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK,
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1 ;a=b\r\n[\r\n2;c\r\n1]\r\n0\r\nD: e\r\n\r\n",
        b"HTTP/1.1 200\nContent-Length: 3\n\n[1]",
    ],
)
def test_every_valid_form_of_response_is_read(answering, response):
    transport = answering(response, OK)
    assert [transport.call("GET", "/jobs") for _ in range(2)] == [[1], [1]]


@pytest.mark.parametrize("failure", [BAD_GATEWAY, OK[:-1], b"", b"SSH-2.0\r\n"])
def test_a_request_is_repeated_only_if_the_server_has_answered_before(answering, failure):
    transport = answering(failure, OK, failure, failure, OK)
    with pytest.raises(Unavailable, match="cannot reach the server"):
        transport.call("GET", "/jobs")
    assert [transport.call("GET", "/jobs") for _ in range(2)] == [[1], [1]]


def test_the_servers_own_503_is_not_taken_for_a_proxys(answering):
    own = b'HTTP/1.0 503 Unavailable\r\n\r\n{"code": "unavailable", "message": "disk full", "details": {}}'
    transport = answering(OK, own)
    transport.call("GET", "/jobs")
    with pytest.raises(Unavailable, match="disk full"):
        transport.call("GET", "/jobs")


def test_a_download_that_ends_by_closing_must_be_whole(answering, tmp_path):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
        for name in "ab":
            tar.addfile(tarfile.TarInfo(name))
    head = b"HTTP/1.0 200 OK\r\nRota-Size: 0\r\n\r\n"
    transport = answering(head + file.getvalue(), head + file.getvalue()[: tarfile.BLOCKSIZE])

    def download():
        with transport.stream("/archive") as response:
            return unpack(response, tmp_path / "out", lambda *_: None, lambda _: True)

    assert [path.name for path in download()] == ["a", "b"]
    with pytest.raises(Unavailable, match="cut short"):
        download()
