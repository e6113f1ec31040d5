"""A peer that the test steers by hand. It joins as any site does, and then says what it likes."""

import json
import time
from datetime import timedelta
from functools import partial

from rota.peering import handshake
from rota.peering.identity import Identity, Invitation, issue
from rota.peering.multiplexer import Refusal
from rota.peering.pipe import connect
from rota.spec.addresses import split
from tests.support.sites import invitation
from tests.support.waiting import awaited


class Impostor:
    def __init__(self, host, name, lifetime=timedelta(days=1)):
        self.name, self._host = name, host
        self.identity = Identity.make(
            None, issue(name, lifetime), name=name, domain=name, address=None, listen=None, is_external=False
        )
        self._invitation = Invitation.of(invitation(host, site=name))
        self._dial = partial(connect, *split(host.listen))

    def join(self):
        self.descriptor = self.greet(self._invitation.secret)
        return self

    def greet(self, secret=None):
        return awaited(
            handshake.exchange_descriptors(
                self._dial, self.identity, self._invitation.key, None, self._host.folder, secret
            )
        )

    def on_a_link(self, work, identity=None, on_stream=lambda _: None):
        """Runs `work(link)`. A refusal comes back as its code. The host may open a stream before that."""

        async def run():
            link = await handshake.connect(
                self._dial, identity or self.identity, self.descriptor, self._host.folder, on_stream
            )
            try:
                return await work(link)
            finally:
                link.close()

        try:
            return awaited(run())
        except Refusal as refusal:
            return refusal.reason

    def ask(self, identity=None, **request):
        async def ask(link):
            with link.open() as stream:
                return await stream.ask(request)

        return self.on_a_link(ask, identity)

    def post(self, topic, body, seq=None):
        seq = seq or time.time_ns() // 1000
        self.ask(kind="post", letters=[{"seq": seq, "topic": topic, "body": json.dumps(body)}])
        return seq


def offer(peer, spec=None, others=(), **changes):
    role = {"sites": ["north", *others], "replicas": 1, "ports": {}, "helper": False}
    terms = {"roles": {"main": role}, "min_sites": 1 + len(others), "required_sites": [], "retries": 0}
    terms |= {"site_timeout": 30, "may_end_early": False}
    spec = {"name": "offered", "roles": {"main": {"command": "echo ran"}}} | (spec or {})
    return {"project": peer.name, "terms": terms, "spec": spec} | changes
