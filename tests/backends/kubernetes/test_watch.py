"""A watch, against a stand-in for the API server."""

import asyncio
import json
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from rota.backends.kubernetes.client.api import Api
from rota.backends.kubernetes.client.watch import Watch
from tests.support.waiting import awaited


def added(version):
    pod = {"metadata": {"uid": f"pod-{version}", "resourceVersion": str(version)}}
    return json.dumps({"type": "ADDED", "object": pod}) + "\n"


def test_a_watch_that_is_cut_within_a_line_goes_on_from_its_last_whole_one():
    answers = [
        json.dumps({"items": [], "metadata": {"resourceVersion": "1"}}),
        added(2) + added(3)[:30],
        added(3),
    ]
    asked, seen, done = [], [], asyncio.Event()

    async def answer(request):
        asked.append(request.query.get("resourceVersion", "list"))
        if not answers:
            done.set()
        return web.Response(text=answers.pop(0) if answers else "")

    async def watch():
        async with RawTestServer(answer) as server:
            api = Api(
                SimpleNamespace(host=f"http://127.0.0.1:{server.port}", tls=False, options={}, headers=dict)
            )
            task = asyncio.create_task(
                Watch(api, "/pods", lambda uid, _: seen.append(uid), lambda: None).run()
            )
            try:
                await done.wait()
            finally:
                task.cancel()
                await api.close()

    awaited(watch())
    assert (asked[:4], seen) == (["list", "1", "2", "3"], ["pod-2", "pod-3"])
