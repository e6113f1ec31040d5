from typing import cast

from rota.client.job import Job, job_path
from rota.wire.services import ServiceAction, ServiceDetails


class Service(Job):
    """A service that was found by its name. Its actions apply to every version, in one step on the server."""

    def details(self) -> ServiceDetails:
        """Returns what is ready behind the service's URL, and its versions."""
        return cast(ServiceDetails, self._transport.call("GET", f"{self._path}/service"))

    def cancel(self) -> None:
        self._change_whole("cancel")

    def pause(self) -> None:
        self._change_whole("pause")

    def resume(self) -> None:
        self._change_whole("resume")

    def abandon_update(self) -> None:
        """Cancels only the version that is taking over. The former one goes on serving."""
        self._change_whole("abandon-update")

    def remove(self, *, force: bool = False) -> None:
        self._change_whole("remove", force=force)

    def purge(self, *, force: bool = False) -> int:
        self.remove(force=force)
        freed = 0
        # This version goes last, since the server finds the others through it.
        while others := [each for each in self.details()["versions"] if each["id"] != self.id]:
            freed += sum(Job(self._transport, each).purge(force=force) for each in others)
        return freed + super().purge(force=force)

    def _change_whole(self, action: ServiceAction, **query: bool) -> None:
        self._summary = self._transport.call("POST", f"{job_path(self.id)}/service/{action}", **query)
