import time
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from sqlalchemy import Connection

from rota.errors import CodeRequired, InvalidInput, TooLarge
from rota.formats.folders import Folder
from rota.snapshot.tree import MAX_CODE_BYTES, MAX_CODE_FILES, Entry, link_stays_inside
from rota.spec.models import NativeSpec
from rota.store.files import trees
from rota.store.stores import Stores
from rota.text import format_bytes, quote

_Missing = Sequence[dict[str, Any]]


def tree_for(
    stores: Stores, owner: str, spec: NativeSpec, digests: Mapping[str, str | None], *, within: bool = False
) -> str | None:
    """Returns the job's code tree. `digests` has each `code` by its path as written.

    The owner must have stored the roles' trees. With `within`, a role gets only that folder of its tree.
    """
    if not spec.role_code:
        return None if spec.code is None else digests[spec.code]
    entries = [Entry(role, "folder") for role in spec.role_code]
    for role, path in spec.role_code.items():
        own = stores.trees.entries(str(digests[path]))
        chosen = _under(path, own) if within else own
        entries += [each._replace(path=f"{role}/{each.path}") for each in chosen]
        if len(entries) > MAX_CODE_FILES or sum(each.size for each in entries) > MAX_CODE_BYTES:
            limit = f"{MAX_CODE_FILES:,} files or {format_bytes(MAX_CODE_BYTES)}"
            problem = f"the code of the roles of {spec.name} is more than {limit} together"
            raise TooLarge(f"{problem}; leave data out")
    return store_entries(stores, owner, entries)


def store_entries(stores: Stores, owner: str, entries: list[Entry]) -> str:
    """Makes a tree of files that are stored already."""
    with stores.trees.staging() as staging:
        return stores.trees.add(staging, entries, owner, time.time())


def job_folder(stores: Stores, owner: str, digest: str, name: str, position: int) -> Folder:
    """Opens an uploaded tree that is a whole job, as an NVFlare job is."""
    with stores.database.read() as connection:
        ask_for(missing_code(connection, owner, [(position, ".", digest, name)]))
    entries = {each.path: each for each in stores.trees.entries(digest) if each.kind != "folder"}

    def open_file(path: str) -> IO[bytes]:
        if not entries[path].is_file:
            raise InvalidInput(f"{name}: {quote(path)} is a link; put the file itself there")
        return stores.trees.open(entries[path])

    return Folder(name, entries, open_file)


def missing_code(
    connection: Connection, user: str, wanted: Sequence[tuple[int, str, str | None, str]]
) -> list[dict[str, Any]]:
    """Lists the code that the user has not stored. Each is given by its request, path, digest and line."""
    stored = {code for code in {each[2] for each in wanted} if code and trees.owns(connection, user, code)}
    missing = (each for each in wanted if each[2] not in stored)
    return [{"position": at, "path": path, "where": where} for at, path, _, where in missing]


def ask_for(code: _Missing, inputs: _Missing = (), env_files: _Missing = ()) -> None:
    """Raises one error for all that the client has yet to supply, if there is any."""
    for wanted, advice in [
        (code, "upload it to /api/v1/code, and give its digest as `code`"),
        (inputs, "upload it to /api/v1/trees, and give its digest in `inputs`"),
        (env_files, "give its variables in `env_files`"),
    ]:
        if wanted:
            others = {key: each for key, each in [("inputs", inputs), ("env_files", env_files)] if each}
            raise CodeRequired(f"{wanted[0]['where']}: {advice}", {"missing": code, **others})


def _under(folder: str, entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        if (path := entry.path.removeprefix(f"{folder}/")) != entry.path:
            if entry.kind == "link" and not link_stays_inside(path, entry.content):
                problem = f"{quote(entry.path)} links out of {quote(folder)}, which is all that its sites get"
                raise InvalidInput(f"{problem}; put a copy in its place")
            yield entry._replace(path=path)
