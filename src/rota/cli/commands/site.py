import base64
import sys
from functools import partial
from typing import IO, Any

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import inert, local_time, print_facts, print_json, print_listing, say
from rota.client.client import Client
from rota.client.transport import path_of
from rota.text import plural

_FILE = click.File("rb")
_MAX_FILE_BYTES = 1024**2 + 1


def _call(method: str, path: str, body: object = None, /, **query: object) -> Any:
    return Client()._transport.call(method, path, body, **query)


@click.group()
def site() -> None:
    """Link this site with other organisations' Rota servers.

    \b
    Examples:
      rota site init north --domain north.example.org --listen 0.0.0.0:7447
      rota site invite south
      rota site join INVITATION
    """


@site.command()
@click.argument("name")
@click.option("--domain", help="The site's DNS name, for its certificate and its address.")
@click.option(
    "--listen", metavar="[HOST:]PORT", help="Open the peer port. Without it, the site only dials out."
)
@click.option(
    "--address", metavar="HOST:PORT", help="Where peers reach that port, if a router is in between."
)
def init(name: str, domain: str | None, listen: str | None, address: str | None) -> None:
    """Name this site and make its key, or change where it listens.

    \b
    Examples:
      rota site init north --domain north.example.org --listen 0.0.0.0:7447
      rota site init south
    """
    listen = f"127.0.0.1:{listen}" if listen and listen.isdigit() else listen
    _print_site(_call("PUT", "/site", {"name": name, "domain": domain, "listen": listen, "address": address}))


@site.command()
@options.as_json
def show(as_json: bool) -> None:
    """Show this site's name, address and fingerprint.

    \b
    Example:
      rota site show
    """
    (print_json if as_json else _print_site)(_call("GET", "/site"))


@site.command()
@click.argument("name", required=False)
@click.option(
    "--expires",
    metavar="DURATION",
    default="1d",
    show_default=True,
    help="How long the invitation stays valid.",
)
def invite(name: str | None, expires: str) -> None:
    """Print an invitation that one site can use once: any site, or the one named.

    \b
    Example:
      rota site invite south --expires 2h
    """
    made: wire.NewInvitation = _call("POST", "/site/invitations", {"site": name, "lasts": expires})
    click.echo(made["invitation"])
    say(f"send it privately; its holder runs `rota site join INVITATION` by {local_time(made['expires_at'])}")


@site.command()
@click.argument("invitation", nargs=-1)
def join(invitation: tuple[str, ...]) -> None:
    """Accept another site's invitation, given here or on standard input.

    \b
    Example:
      rota site join < invitation.txt
    """
    if not invitation and sys.stdin.isatty():
        invitation = (click.prompt("Invitation", err=True),)
    text = "".join(invitation) or sys.stdin.buffer.read(65_536).decode("utf-8-sig", "replace")
    peer: wire.PeerInfo = _call("POST", "/peers", {"invitation": text.replace("\0", "")})
    say(f"joined {peer['name']} ({peer['domain']}), whose fingerprint is {peer['fingerprint']}")


@site.command("ls")
@options.as_json
def list_peers(as_json: bool) -> None:
    """List the peers, and whether each is linked.

    \b
    Example:
      rota site ls
    """
    header = ["SITE", "LINK", "ADDRESS", "FINGERPRINT", "NOTE"]
    hint = "no peers yet; add one with `rota site invite` or `rota site join`"
    print_listing(_call("GET", "/peers"), header, _peer_row, as_json, if_empty=hint)


def _peer_row(peer: wire.PeerInfo) -> list[object]:
    note = peer["trouble"] or (f"introduced by {peer['introduced_by']}" if peer["introduced_by"] else "")
    return [peer["name"], peer["state"], peer["address"] or "dials out", peer["fingerprint"], note]


@site.command()
@click.option("--certificate", type=_FILE, help="Your own certificate, in PEM, with its chain after it.")
@click.option("--key", type=_FILE, help="That certificate's key.")
@click.option("--bundle", type=_FILE, help="Your own certificates, as Fedlearner's tar.gz.")
def rotate(**files: IO[bytes] | None) -> None:
    """Replace this site's certificate, with a new one or your own. The old one stops working.

    \b
    Examples:
      rota site rotate
      rota site rotate --bundle certificates.tar.gz
    """
    given = {
        name: base64.b64encode(file.read(_MAX_FILE_BYTES)).decode() for name, file in files.items() if file
    }
    _print_site(_call("POST", "/site/certificates", given))


@site.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Cut a peer off at once. It leaves every project and job here.

    \b
    Example:
      rota site revoke south
    """
    _call("DELETE", path_of("peers", name))
    say(f"{name} is revoked; only `rota site invite {name}` lets it back")


@site.command()
@click.option("--peer", help="Only the entries about this peer.")
@click.option("--action", help="Only this action, such as approved, ran, sent or refused.")
@click.option("--verify", is_flag=True, help="Check that nothing was changed or removed. Exit 1 if it was.")
@click.option(
    "--head", "heads", multiple=True, metavar="HASH", help="With --verify: a hash that must be in the log."
)
@options.limit(50, "rows")
@options.as_json
def record(
    peer: str | None, action: str | None, verify: bool, heads: tuple[str, ...], limit: int, as_json: bool
) -> None:
    """Show this site's audit log: what it approved, ran, sent and refused, newest first.

    \b
    Examples:
      rota site record --peer south --action sent
      rota site record --verify
    """
    if verify or heads:
        _verify(_call("GET", "/site/record/check", head=[each.strip().lower() for each in heads]), as_json)
        return
    read = partial(_call, "GET", "/site/record", peer=peer, action=action)
    entries = options.paged(read, "entries", limit)["entries"]
    print_listing(entries, ["ENTRY", "TIME", "ACTION", "PEER", "SUBJECT", "DETAIL"], _entry_row, as_json)


def _entry_row(e: wire.RecordEntry) -> list[object]:
    return [e["seq"], local_time(e["at"]), e["action"], e["peer"], e["subject"], e["detail"]]


def _verify(check: wire.RecordCheck, as_json: bool) -> None:
    if as_json:
        print_json(check)
    elif not check["problems"]:
        witnesses = f", witnessed by {', '.join(check['witnesses'])}" if check["witnesses"] else ""
        click.echo(
            f"the audit log is intact: {plural(check['entries'], 'line')} up to {check['head']}{witnesses}"
        )
    for problem in check["problems"]:
        say(problem, label="error", colour="red")
    sys.exit(bool(check["problems"]))


def _print_site(info: wire.SiteInfo) -> None:
    click.secho(inert(info["name"]), bold=True)
    facts = {
        "Domain": info["domain"],
        "Listens": info["listen"],
        "Address": info["address"] or "none; it only dials out",
        "Fingerprint": info["fingerprint"],
        "Certificate": f"until {local_time(info['expires_at'])}",
    }
    print_facts(facts)
    if info["trouble"]:
        say(info["trouble"], label="warning", colour="yellow")
