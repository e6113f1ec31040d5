from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from rota import wire
from rota.api.conditions import Repeatable
from rota.api.console import pages
from rota.api.dependencies import Anyone, Call, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.identity import login_links, passwords, tokens, users
from rota.control.settings import OidcSettings, UserName
from rota.errors import Conflict
from rota.spec.fields import Line, TimeLimit
from rota.text import quote, timestamp

router = APIRouter(tags=["login"], route_class=StrictRoute)
for_providers = APIRouter(tags=["login"])
"""Providers add parameters of their own, which OAuth says to ignore, so this router is not strict."""

_Credential = Annotated[str, Body(max_length=4096)]
_FOR_THE_CONSOLE = "console."
_ONLY_TEXT = {
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


@router.get("/login")
async def show_sign_in_ways(call: Anyone) -> wire.SignInMethods:
    return wire.SignInMethods(password=True, sso=call.context.options.oidc is not None)


@router.post("/login", status_code=201)
def sign_in(call: Anyone, user: Annotated[UserName, Body()], password: _Credential) -> wire.NewToken:
    return passwords.sign_in(call.context, user, password, call.caller.address)


@router.post("/login/links", status_code=201)
def make_console_link(call: SignedIn, request: Request) -> wire.ConsoleLink:
    """Makes a URL that signs one browser in to the console as the caller, once."""
    code, expires_at = login_links.make(*call)
    url = request.url.replace(path=pages.SIGN_IN, query="", fragment=f"link={code}")
    return wire.ConsoleLink(url=str(url), expires_at=timestamp(expires_at))


@router.post("/login/links/redeem", status_code=201)
def redeem_console_link(
    call: Anyone, code: Annotated[str, Body(embed=True, max_length=4096)]
) -> wire.NewToken:
    return login_links.redeem(call.context, code, call.caller.address)


@router.post("/login/sso/start")
def start_sso(
    call: Anyone,
    console: Annotated[bool, Query(description="Hand the code to the console, and do not show it.")] = False,
) -> wire.SignInStart:
    """Begins a sign-in through the identity provider. Send the user to `url`, and keep `ticket`."""
    settings = _provider(call)
    from rota.control.identity import oidc

    return oidc.start(call.context, settings, call.caller.address, _FOR_THE_CONSOLE if console else "")


@for_providers.get("/login/sso/callback", response_class=PlainTextResponse)
async def show_sso_code(
    _: Anyone,
    code: Annotated[str, Query(pattern=r"^[!-~]{0,4096}$")] = "",
    error: str = "no code",
    state: str = "",
) -> Response:
    """Receives the browser from the identity provider, and shows the code or hands it to the console."""
    if state.startswith(_FOR_THE_CONSOLE):
        outcome = urlencode({"code": code} if code else {"error": error})
        return RedirectResponse(f"{pages.SIGN_IN}#{outcome}", 303, _ONLY_TEXT)
    if not code:
        return PlainTextResponse(f"The provider did not sign you in: {quote(error)}\n", 400, _ONLY_TEXT)
    advice = "Paste this code into the `rota login` that you started. Give it to nobody else."
    return PlainTextResponse(f"{advice}\n\n{code}\n", headers=_ONLY_TEXT)


@router.post("/login/sso/finish", status_code=201)
def finish_sso(call: Anyone, ticket: _Credential, code: _Credential) -> wire.NewToken:
    settings = _provider(call)
    from rota.control.identity import oidc

    return oidc.finish(call.context, settings, ticket, code, call.caller.address)


@router.post("/logout", status_code=204)
def sign_out(call: SignedIn) -> None:
    """Revokes the token that it is called with."""
    passwords.sign_out(*call)


@router.get("/me")
def show_me(call: SignedIn) -> wire.UserInfo:
    return users.describe(*call)


@router.put("/me/password", status_code=204)
def change_password(
    call: SignedIn, old: _Credential, new: Annotated[passwords.Password, Body()], conditions: Repeatable
) -> None:
    """Changes the caller's password, and ends their other sign-ins."""
    passwords.change(*call, old, new, conditions)


@router.get("/tokens")
def list_tokens(call: SignedIn, everybody: bool = False) -> list[wire.TokenInfo]:
    return tokens.listing(*call, everybody=everybody)


@router.post("/tokens", status_code=201)
def create_token(
    call: SignedIn,
    conditions: Repeatable,
    name: Annotated[Line, Body()],
    expires_in: Annotated[TimeLimit | None, Body()] = None,
    user: Annotated[
        UserName | None, Body(description="An administrator can name another user as its owner.")
    ] = None,
) -> wire.NewToken:
    return tokens.create(*call, name, expires_in, user, conditions)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(call: SignedIn, id: Line) -> None:
    tokens.revoke(*call, id)


def _provider(call: Call) -> OidcSettings:
    if call.context.options.oidc is None:
        raise Conflict("this server has no identity provider; sign in with a password or a token")
    return call.context.options.oidc
