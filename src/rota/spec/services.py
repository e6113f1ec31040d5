"""The `service` block of a job file."""

from typing import Annotated

from rota.spec.fields import Duration, Identifier, Line, Section, TimeLimit, matching

MODEL = "service.model"
"""The reference to the model's folder."""


class Service(Section):
    port: Identifier | None = None
    """The port that takes the requests. By default, its only one."""
    ready: Annotated[str, matching(r"/[!-~]{0,1023}", "a path such as /healthz")] | None = None
    """A replica is ready while a GET of it gives a status below 400. By default, any answer to / will do."""
    ready_timeout: TimeLimit = 300
    """How long a replica that runs may take to become ready."""
    drain: Duration = 5
    """From a replica's last new request to its SIGTERM."""
    model: Line | None = None
    """A job that has succeeded. Its outputs are the folder ${{ service.model }}."""
