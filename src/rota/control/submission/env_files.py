from collections.abc import Mapping

from rota.backends.task_env import RANK_VARIABLES
from rota.control.submission.models import NewJob, RunOptions
from rota.errors import InvalidInput, TooLarge
from rota.spec.checks import CLIENT_VARIABLES, GPU_VARIABLES
from rota.spec.env_files import needs_masking, parse_env_file
from rota.spec.fields import MAX_VALUE_BYTES
from rota.text import format_bytes

_MAX_BYTES = 256 * 1024
"""A Kubernetes Secret holds 1 MiB, and the job's other secrets need room in it too."""


def attach(new: NewJob, options: RunOptions) -> None:
    """Takes the values from the request, if the client has sent them."""
    written = new.job.spec.env_file
    if written is not None and (given := options.env_files.get(written)) is not None:
        set_values(new, parse_env_file(given, written, {}) if isinstance(given, str) else given)


def set_values(new: NewJob, values: Mapping[str, str]) -> None:
    job, where = new.job, new.loaded.document.where(("env_file",))
    new.variables, size = {}, 0
    for name, value in values.items():
        if name.startswith("ROTA_") and name not in CLIENT_VARIABLES:
            raise InvalidInput(f"{where}: names that start with ROTA_ are set by Rota; rename {name}")
        encoded = value.encode(errors="replace")
        if "\0" in value or encoded.decode() != value or len(encoded) > MAX_VALUE_BYTES:
            raise InvalidInput(
                f"{where}: no process can be given {name}, which holds a NUL character, is not UTF-8, "
                f"or is longer than {MAX_VALUE_BYTES:,} bytes"
            )
        if (size := size + len(name) + len(encoded)) > _MAX_BYTES:
            raise TooLarge(f"{where}: holds more than {format_bytes(_MAX_BYTES)}; give data as `inputs`")
        if name in (*GPU_VARIABLES, *RANK_VARIABLES):
            new.warn([f"{where}: {name} is ignored, because Rota sets it for each task"])
        elif name in job.spec.secret_names:
            new.warn([f"{where}: {name} is ignored, because the job names a stored secret {name}"])
        else:
            new.variables[name] = value
    if new.variables:
        spec = job.spec
        metrics = [*spec.metrics, *([spec.sweep.metric.name] if spec.sweep and spec.sweep.metric else [])]
        masked = {name: needs_masking(name, value, metrics) for name, value in new.variables.items()}
        job.inputs = job.inputs | {"variables": masked}


def go_without(new: NewJob, why: str) -> None:
    """Lets a job run without an env file that is another user's, and says so."""
    if new.job.spec.env_file is not None and new.variables is None:
        new.variables = {}
        advice = "on the command line, give your own with `--env-file`"
        new.warn([f"{why}, so {new.job.name} runs without them; {advice}"])
