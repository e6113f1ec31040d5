"""Asks the client for the code, inputs and env files that a submission names and the server lacks."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from rota.control import code, inputs
from rota.control.drafts import Draft


def require(connection: Connection | None, user: str, drafts: Sequence[Draft]) -> None:
    """Raises one error for all that is lacking. A dry run has no connection, because it uploads nothing."""
    of_code: list[dict[str, Any]] = []
    of_inputs: dict[object, dict[str, Any]] = {}
    of_env_files: dict[object, dict[str, Any]] = {}
    for position, draft in enumerate(drafts):
        for each in draft.runnable:
            for item in inputs.lacking(connection, each):
                # Jobs that share a source are given the same one, so it is in place for all or for none.
                if not item["in_place"] or (position, item["path"]) not in of_inputs:
                    of_inputs[position, item["path"]] = item | {"position": position}
            if (path := each.job.spec.env_file) is not None and each.variables is None:
                where = each.loaded.document.where(("env_file",))
                of_env_files[position, path] = {"position": position, "path": path, "where": where}
    if connection:
        of_code = code.missing_code(connection, user, _codes_of(drafts))
        of_code = [item | drafts[item["position"]].loaded.beside_the_code for item in of_code]
    code.ask_for(of_code, list(of_inputs.values()), list(of_env_files.values()))


def _codes_of(drafts: Sequence[Draft]) -> list[tuple[int, str, str | None, str]]:
    wanted = {
        (position, path): (each.codes.get(path, each.job.code), each.loaded.where_code(path))
        for position, draft in enumerate(drafts)
        for each in (*draft.steps, draft)
        for path in each.loaded.spec.code_paths
        if not each.job.is_final
    }
    return [(position, path, *rest) for (position, path), rest in wanted.items()]
