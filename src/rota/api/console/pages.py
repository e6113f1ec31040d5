"""Serves the console's files. They hold nothing private, so they need no token."""

import secrets
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from rota.errors import NotFound

ROOT = "/console/"
SIGN_IN = ROOT + "sign-in"
_ASSETS = ROOT + "assets/"
_BUILT = Path(__file__).with_name("built")
_NONCE = "ROTA_NONCE"
"""This placeholder is replaced by the nonce that lets the editor and the terminal write styles."""
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' blob:; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def covers(scope: Scope) -> bool:
    path = scope["path"]
    return scope.get("method") in ("GET", "HEAD") and (path == "/" or f"{path}/".startswith(ROOT))


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"].startswith(_ASSETS):
        response = await _asset(scope)
    else:
        response = _page() if scope["path"].startswith(ROOT) else RedirectResponse(ROOT)
    response.headers.update(_SECURITY_HEADERS)
    await GZipMiddleware(response, compresslevel=5)(scope, receive, send)


def _page() -> Response:
    """Returns the one page that serves every path. The console's router picks what to show."""
    index, nonce = _BUILT / "index.html", secrets.token_urlsafe(16)
    text = (index if index.exists() else Path(__file__).with_name("unbuilt.html")).read_text("utf-8")
    headers = {"Content-Security-Policy": _POLICY.format(nonce=nonce), "Cache-Control": "no-store"}
    return HTMLResponse(text.replace(_NONCE, nonce), headers=headers)


async def _asset(scope: Scope) -> Response:
    files = StaticFiles(directory=_BUILT / "assets", check_dir=False)
    try:
        response = await files.get_response(scope["path"].removeprefix(_ASSETS), scope)
    except HTTPException:
        raise NotFound("the console has no such file; reload the page") from None
    # An asset's name holds a hash of its content.
    response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response
