"""Makes the values of an env file into secrets of one job."""

from collections.abc import Mapping

from rota.backends.peers import RANK_VARIABLES
from rota.control.drafts import Draft, Variation
from rota.errors import InvalidInput, TooLarge
from rota.spec.checks import CLIENT_VARIABLES, GPU_VARIABLES
from rota.spec.env_files import needs_masking, parse_env_file
from rota.spec.fields import MAX_VALUE_BYTES
from rota.text import format_bytes

_MAX_BYTES = 256 * 1024
"""A Kubernetes Secret holds 1 MiB, and the job's other secrets need room in it too."""


def attach(draft: Draft, variation: Variation) -> None:
    """Takes the values from the request, if the client has sent them."""
    written = draft.job.spec.env_file
    if written is not None and (given := variation.env_files.get(written)) is not None:
        give(draft, parse_env_file(given, written, {}) if isinstance(given, str) else given)


def give(draft: Draft, values: Mapping[str, str]) -> None:
    job, where = draft.job, draft.loaded.document.where(("env_file",))
    draft.variables, size = {}, 0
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
            draft.warn([f"{where}: {name} is ignored, because Rota sets it for each task"])
        elif name in job.spec.secret_names:
            draft.warn([f"{where}: {name} is ignored, because the job names a stored secret {name}"])
        else:
            draft.variables[name] = value
    if draft.variables:
        spec = job.spec
        metrics = [*spec.metrics, *([spec.sweep.metric.name] if spec.sweep and spec.sweep.metric else [])]
        masked = {name: needs_masking(name, value, metrics) for name, value in draft.variables.items()}
        job.inputs = job.inputs | {"variables": masked}


def go_without(draft: Draft, whose: str) -> None:
    """Lets a job run without an env file that is another user's, and says so."""
    if draft.job.spec.env_file is not None and draft.variables is None:
        draft.variables = {}
        draft.warn([f"{whose}, so {draft.job.name} runs without them; give your own with --env-file"])
