"""Routes that sign people in and out, and keep their passwords and tokens."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from rota import wire
from rota.api.console import pages
from rota.api.context import Anyone, Call, SignedIn
from rota.api.routing import StrictRoute
from rota.control import links, passwords, tokens, users
from rota.control.settings import OidcSettings, UserName
from rota.control.views import timestamp
from rota.errors import Conflict
from rota.spec.fields import Line, TimeLimit
from rota.text import quote

router = APIRouter(tags=["signing in"], route_class=StrictRoute)
for_providers = APIRouter(tags=["signing in"])
"""They add parameters of their own, which OAuth says to ignore."""

Typed = Annotated[str, Body(max_length=4096)]
_FOR_THE_CONSOLE = "console."
_ONLY_TEXT = {
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


@router.get("/login")
async def show_sign_in_ways(call: Anyone) -> wire.SignInWays:
    return wire.SignInWays(password=True, sso=call.engine.options.oidc is not None)


@router.post("/login", status_code=201)
def sign_in(call: Anyone, user: Annotated[UserName, Body()], password: Typed) -> wire.NewToken:
    return passwords.sign_in(call.engine, user, password, call.caller.address)


@router.post("/login/links", status_code=201)
def make_console_link(call: SignedIn, request: Request) -> wire.ConsoleLink:
    """A URL that signs one browser in to the console as the caller, once."""
    code, expires_at = links.make(*call)
    url = request.url.replace(path=pages.SIGN_IN, query="", fragment=f"link={code}")
    return wire.ConsoleLink(url=str(url), expires_at=timestamp(expires_at))


@router.post("/login/links/redeem", status_code=201)
def redeem_console_link(
    call: Anyone, code: Annotated[str, Body(embed=True, max_length=4096)]
) -> wire.NewToken:
    return links.redeem(call.engine, code, call.caller.address)


@router.post("/login/sso/start")
def start_sso(
    call: Anyone,
    console: Annotated[bool, Query(description="Hand the code to the console, and do not show it.")] = False,
) -> wire.SignInStart:
    """Send the person to `url`, and keep `ticket`."""
    settings = _provider(call)
    from rota.control import oidc

    return oidc.start(call.engine, settings, call.caller.address, _FOR_THE_CONSOLE * console)


@for_providers.get("/login/sso/callback", response_class=PlainTextResponse)
async def show_sso_code(
    _: Anyone,
    code: Annotated[str, Query(pattern=r"^[!-~]{0,4096}$")] = "",
    error: str = "no code",
    state: str = "",
) -> Response:
    """Where the provider sends the browser."""
    if state.startswith(_FOR_THE_CONSOLE):
        outcome = urlencode({"code": code} if code else {"error": error})
        return RedirectResponse(f"{pages.SIGN_IN}#{outcome}", 303, _ONLY_TEXT)
    if not code:
        return PlainTextResponse(f"The provider did not sign you in: {quote(error)}\n", 400, _ONLY_TEXT)
    advice = "Paste this code into the `rota login` that you started. Give it to nobody else."
    return PlainTextResponse(f"{advice}\n\n{code}\n", headers=_ONLY_TEXT)


@router.post("/login/sso/finish", status_code=201)
def finish_sso(call: Anyone, ticket: Typed, code: Typed) -> wire.NewToken:
    settings = _provider(call)
    from rota.control import oidc

    return oidc.finish(call.engine, settings, ticket, code, call.caller.address)


@router.post("/logout", status_code=204)
def sign_out(call: SignedIn) -> None:
    """Revokes the token that it is called with."""
    passwords.sign_out(*call)


@router.get("/me")
def show_me(call: SignedIn) -> wire.UserInfo:
    return users.describe(*call)


@router.put("/me/password", status_code=204)
def change_password(call: SignedIn, old: Typed, new: Annotated[passwords.Password, Body()]) -> None:
    """Ends the caller's other sign-ins."""
    passwords.change(*call, old, new)


@router.get("/tokens")
def list_tokens(call: SignedIn, everybody: bool = False) -> list[wire.TokenInfo]:
    return tokens.listing(*call, everybody=everybody)


@router.post("/tokens", status_code=201)
def create_token(
    call: SignedIn,
    name: Annotated[Line, Body()],
    expires_in: Annotated[TimeLimit | None, Body()] = None,
    user: Annotated[UserName | None, Body(description="For administrators: whose it is.")] = None,
) -> wire.NewToken:
    return tokens.create(*call, name, expires_in, user)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(call: SignedIn, id: Line) -> None:
    tokens.revoke(*call, id)


def _provider(call: Call) -> OidcSettings:
    if call.engine.options.oidc is None:
        raise Conflict("this server has no identity provider; sign in with a password or a token")
    return call.engine.options.oidc
