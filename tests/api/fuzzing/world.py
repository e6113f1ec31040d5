"""A server with one of everything, whose only node is drained before any generated request arrives."""

import http.client
import itertools
import json
from urllib.parse import unquote

from tests.api.fuzzing import samples
from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.people import call, set_queue
from tests.support.site import Site, finished, printed
from tests.support.sites import PROJECT, named

NODE = "local"
_WORKS = "echo ::metric step=1 loss=nan; echo a >$ROTA_OUTPUT_DIR/model; echo b >$ROTA_CHECKPOINT_DIR/model"
_MOST_JOBS = 40


class World:
    def __init__(self, folder, database):
        folder.mkdir()
        local = MACHINE | {"trusted_users": True, "task_folder": str(folder / "tasks")}
        self.name, self.site = folder.name, Site(folder, {"local": local, "database": database})
        self.names = {key: list(values) for key, values in samples.NAMES.items()}
        self._made, self._numbers = [], itertools.count()

    def furnish(self):
        site = named(self.site, "north", "127.0.0.1:7447")
        call(site, "PUT", "/organisations/lab", {})
        set_queue(site, "careful", review="always")
        for user in ("caller", "spare"):
            call(site, "POST", f"/users/{user}", {"password": samples.PASSWORD})
        for queue in samples.NAMES["queue"]:
            call(site, "PUT", f"/queues/{queue}/members/caller/admin")
        call(site, "POST", f"/projects/{PROJECT}", {"add_members": ["caller"]})
        site.client.set_secret("KEY", "hidden")
        self.names["code"] = [call(site, "POST", "/code", samples.ZIP)["digest"]]
        self._lasting = self._submit(
            {"command": _WORKS, "code": "."},
            {"command": "echo no; exit 1"},
            {"command": _WORKS + "; echo ::metric loss=1", "sweep": samples.SWEEP},
            {"jobs": {"a": {"command": _WORKS}, "b": {"command": "false", "needs": "a"}}},
            {"command": "echo began; sleep 86400", "ports": ["http"], "timeout": "1d"},
        )
        *ending, running = map(site.client.job, self._lasting)
        for job, state in zip(ending, ["succeeded", "failed"] * 2, strict=True):
            finished(job, state)
        printed(running, "began")
        self.names["job"] = self._lasting
        self.names["cursor"].append(call(site, "GET", f"/jobs/{running.id}/logs")["cursor"])
        call(site, "POST", f"/nodes/{NODE}/drain")
        self._attempts = self._count_attempts()
        member = call(site, "POST", "/tokens", {"name": "kept", "user": "caller"})["token"]
        self._tokens = {False: site.token, True: member}
        self._connection = http.client.HTTPConnection(site.address.url.removeprefix("http://"), timeout=60)
        self._open = self._submit_waiting()

    def prepare(self, operation):
        """Replaces what earlier routes have used up."""
        site, changes = self.site, operation.method.lower() != "get"
        if operation.path.endswith("/restore"):
            self.names["job"] = self._submit({"command": "true"}, samples.WAITING[-1])
            for job in self.names["job"]:
                call(site, "DELETE", f"/jobs/{job}?force=true")
        elif operation.path.endswith("/purge"):
            # Later routes still need the files of the jobs that have run.
            self.names["job"] = self._submit({"command": "true"}, samples.WAITING[-1])
        elif changes and "{job}/" in operation.path:
            self._open = self._submit_waiting()
            # The job that runs cannot be replaced, so only the very last routes may end it.
            ends = operation.path.endswith(("cancel", "pause"))
            self.names["job"] = self._lasting[: -1 if ends else None] + self._open
        else:
            self.names["job"] = self._lasting + self._open
        self.recent = self._made[-_MOST_JOBS:]
        if "{project}" in operation.path:
            # This one has to stay, for the jobs that are in it.
            self.names["project"] = [PROJECT]
            if operation.path.endswith(("leave", "{project}")) and changes:
                self.names["project"] = [f"{operation.method}{len(operation.path)}"]
                call(site, "POST", f"/projects/{self.names['project'][0]}", {})
        if "{id}" in operation.path:
            self.names["id"] = [call(site, "POST", "/tokens", {"name": "brief", "user": "spare"})["id"]]

    def send(self, route, asked):
        method, target, body = asked.on_the_wire()
        if unquote(target).startswith(f"/api/v1/nodes/{NODE}/undrain"):
            return 403
        # The owner's token cannot be revoked, and the owner has no password.
        token = self._tokens[{"sign_out": False, "change_password": True}.get(route, asked.as_member)]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            self._connection.request(method, target, body, headers)
            response = self._connection.getresponse()
            status, answer = response.status, response.read()
        except (http.client.HTTPException, ConnectionError):
            status = 599
        if status >= 500:
            self._connection.close()
        elif status == 201 and route in ("submit_job", "clone_job"):
            self._made.append(json.loads(answer)["job"]["id"])
        return status

    def require_that_nothing_started(self):
        assert self._count_attempts() == self._attempts

    def _count_attempts(self):
        return sum(row["attempts"] for row in self.site.client.usage())

    def _submit_waiting(self):
        name = f"waits-{next(self._numbers)}"
        # Nobody may review their own, so these are not the owner's.
        jobs = [{"spec": each | {"name": name}} for each in samples.WAITING]
        signed = {"Authorization": f"Bearer {self._tokens[True]}"}
        status, receipts = request(self.site, "POST", "/api/v1/batches", {"jobs": jobs}, **signed)
        assert status == 201, receipts
        return [each["job"]["id"] for each in receipts]

    def _submit(self, *specs):
        jobs = [
            {"spec": each} | ({"code": self.names["code"][0]} if "code" in each else {}) for each in specs
        ]
        return [each["job"]["id"] for each in call(self.site, "POST", "/batches", {"jobs": jobs})]
