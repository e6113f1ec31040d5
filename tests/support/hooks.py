"""Servers on loopback that notifications are sent to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body, is_up = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.is_up
        (self.server.got if is_up else self.server.refused).append(body)
        self.send_response(200 if is_up else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.got, server.refused, server.is_up = [], [], True
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
