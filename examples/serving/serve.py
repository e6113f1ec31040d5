"""Answers a POST of {"pixels": [64 numbers from 0 to 16]} with the digit."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

model = json.loads(Path(sys.argv[1], "model.json").read_text())


def classify(pixels: list[float]) -> int:
    scores = [
        bias + sum(weight * pixel / 16 for weight, pixel in zip(row, pixels, strict=True))
        for row, bias in zip(model["weights"], model["biases"], strict=True)
    ]
    return scores.index(max(scores))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(200, {"ready": True})

    def do_POST(self) -> None:
        try:
            pixels = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["pixels"]
            self.answer(200, {"digit": classify(pixels), "replica": os.environ["ROTA_JOB_ID"]})
        except (KeyError, TypeError, ValueError):
            self.answer(400, {"error": 'expected {"pixels": [64 numbers]}'})

    def answer(self, status: int, body: dict) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_request(self, *_: object) -> None:
        """The readiness checks would fill the log."""


# Rota's URL needs only loopback. A Kubernetes Service needs HOST=0.0.0.0.
address = os.environ.get("HOST", "127.0.0.1"), int(os.environ["ROTA_PORT_HTTP"])
ThreadingHTTPServer(address, Handler).serve_forever()
