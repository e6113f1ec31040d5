from typing import Annotated

from rota.spec.fields import Duration, Identifier, Line, Section, TimeLimit, matching

MODEL = "service.model"


class Service(Section):
    port: Identifier | None = None
    """The port that receives the requests. By default, the only one."""
    ready: Annotated[str, matching(r"/[!-~]{0,1023}", "a path such as /healthz")] | None = None
    """A replica is ready while a GET of this path gives a status below 400. By default, any answer to /."""
    ready_timeout: TimeLimit = 300
    """A running replica may take this long to become ready."""
    drain: Duration = 5
    """The time between a replica's last new request and its SIGTERM."""
    model: Line | None = None
    """A job that has succeeded. Its outputs are the folder ${{ service.model }}."""
