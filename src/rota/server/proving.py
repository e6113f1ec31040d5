"""Proves to a personal client that this port is its home's server, before the client sends its token."""

import hmac
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rota.home import NEEDS_REPLACING, PROOF_HEADER, PROOF_PATH


class Prover:
    """Answers a secret question. Only readers of the home know both, and each start makes new ones."""

    def __init__(self, app: ASGIApp, question: str, answer: str, needs_replacing: Callable[[], bool]) -> None:
        self._app, self._question, self._answer = app, question.encode(), answer
        self._needs_replacing = needs_replacing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] == PROOF_PATH:
            asked = Headers(scope=scope).get(PROOF_HEADER, "")
            if hmac.compare_digest(asked.encode(), self._question):
                app = PlainTextResponse(self._answer, NEEDS_REPLACING if self._needs_replacing() else 200)
        await app(scope, receive, send)
