from collections.abc import Sequence
from typing import cast

from rota.client.transport import Transport
from rota.errors import InvalidInput
from rota.wire.comparison import MAX_COMPARED, Comparison


def compare(transport: Transport, references: Sequence[str], *, same: bool, lines: bool) -> Comparison:
    if len(references) > MAX_COMPARED:
        raise InvalidInput(f"at most {MAX_COMPARED} jobs can be compared at once, not {len(references):,}")
    if not all(isinstance(each, str) for each in references):
        raise InvalidInput("give each job to compare as an argument of its own, as in `job.diff(*others)`")
    jobs = [each.strip() for each in references]
    return cast(Comparison, transport.call("GET", "/comparison", job=jobs, same=same, lines=lines))
