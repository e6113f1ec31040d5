"""A home as text, in homes/VERSION, and the way back from that."""

import base64
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

HOMES = Path(__file__).with_name("homes")
MAKE = "python -m tests.compatibility.make_home"
SETTINGS = {
    "owner": "owner",
    "local": {"cpu": 16, "memory": "64Gi", "gpu": 4, "gpu_model": "none", "trusted_users": True},
}
PASSWORD = "the stored password"


def packed(data):
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def unpacked(entry):
    return entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"])


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries))


class StoredHome:
    def __init__(self, version):
        self.folder = HOMES / version
        self.postgres_dump = self.folder / "postgresql.sql"

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / f"{name}.jsonl").read_text().splitlines()]

    def write_files(self, home):
        for entry in self.lines("files"):
            (path := home / entry["name"]).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(unpacked(entry))
            path.chmod(entry["mode"])

    def write_database(self, path):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript((self.folder / "sqlite.sql").read_text())
            connection.execute("PRAGMA journal_mode = WAL")

    def backup(self, scratch):
        """A member that is stored with no content is the home's file of that name."""
        self.write_files(scratch)
        self.write_database(scratch / "rota.db")
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as tar:
            for entry in self.lines("backup"):
                member = tarfile.TarInfo(entry["name"])
                is_own = entry.keys() & {"text", "base64"}
                data = unpacked(entry) if is_own else (scratch / member.name).read_bytes()
                member.size, member.mode = len(data), entry["mode"]
                tar.addfile(member, io.BytesIO(data))
        return file.getvalue()
