"""A task's web server, from the standard library alone, so that any image runs it."""

import base64
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

released = threading.Event()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.headers["Upgrade"]:
            self.echo_one_frame()
        elif self.path == "/events":
            self.begin({"Transfer-Encoding": "chunked"})
            self.wfile.write(b"6\r\nfirst\n\r\n")
            released.wait()
            self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")
        elif self.path.startswith("/zeros/"):
            self.begin({"Content-Length": (mebibytes := int(self.path[7:])) * 2**20})
            for _ in range(mebibytes):
                self.wfile.write(bytes(2**20))
        elif self.headers["Redirect-To"]:
            self.begin({"Content-Length": 0, "Location": self.headers["Redirect-To"]}, 307)
        elif self.path == "/odd":
            self.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200\nA: b\n\nends by closing")
            self.close_connection = True
        elif self.path == "/cut":
            self.begin({"Content-Length": 100})
            self.close_connection = True
        else:
            self.do_POST()

    def do_HEAD(self):
        self.begin({"Content-Length": 7})

    def do_POST(self):
        if self.path == "/release":
            released.set()
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (
            piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
        ):
            body += piece
        seen = {
            "index": os.environ["ROTA_INDEX"],
            "path": self.path,
            "body": hashlib.sha256(body).hexdigest(),
        }
        seen |= {"headers": {name.lower(): value for name, value in self.headers.items()}}
        seen["has_token"] = self.headers["Authorization"] == f"token {os.environ.get('ROTA_PORT_TOKEN')}"
        answer = json.dumps(seen).encode()
        cookie = "rota-pass=mine" if self.path == "/usurp" else "own=1; Domain=localhost; Path=/"
        self.begin({"Content-Length": len(answer), "Content-Type": "text/html", "Set-Cookie": cookie})
        self.wfile.write(answer)

    def begin(self, headers, status=200):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def echo_one_frame(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.begin({"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept}, 101)
        kind, size = self.rfile.read(2)
        mask, data = self.rfile.read(4), self.rfile.read(size & 127)
        plain = bytes(byte ^ mask[at % 4] for at, byte in enumerate(data))
        self.wfile.write(bytes([kind, len(plain)]) + plain.upper() + b"\x88\x02" + (4001).to_bytes(2))
        self.close_connection = True

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer((os.environ.get("HOST", "127.0.0.1"), int(os.environ["ROTA_PORT_WEB"])), Handler)
print("serving")
server.serve_forever()
