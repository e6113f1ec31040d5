"""Times plain HTTP requests on a kept connection."""

import http.client
import json
import math
import time
from collections.abc import Sequence
from typing import Any


class Caller:
    def __init__(self, url: str, token: str) -> None:
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=120)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._used_at = 0.0

    def send(self, method: str, path: str, body: object = None) -> Any:
        if time.monotonic() - self._used_at > 2:  # The server closes an idle one.
            self._connection.close()
        payload = None if body is None else json.dumps(body).encode()
        self._connection.request(method, f"/api/v1{path}", payload, self._headers)
        response = self._connection.getresponse()
        content, self._used_at = response.read(), time.monotonic()
        if response.status >= 300 and b"is ambiguous" not in content:
            raise RuntimeError(f"{method} {path}: {response.status} {content.decode()}")
        return content and json.loads(content)

    def time(self, method: str, path: str, body: object = None) -> float:
        start = time.perf_counter()
        self.send(method, path, body)
        return time.perf_counter() - start


def p95_ms(samples: Sequence[float]) -> float:
    return round(sorted(samples)[math.ceil(len(samples) * 0.95) - 1] * 1000, 1)
