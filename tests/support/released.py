"""Runs the last release, from this repository's history, beside the code under test."""

import io
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest

import rota
from rota.client import personal
from tests.support.site import REPOSITORY, Site

COMMIT, SCHEMA = "be95bd2e4d5f73f2985555a784284dbfa8e0a937", "0001"


def extract(folder):
    """Returns the release's `src` folder. A checkout without history skips the test, even in CI."""
    try:
        archive = subprocess.run(
            ["git", "archive", COMMIT, "src"], cwd=REPOSITORY, capture_output=True, check=True
        )
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"needs the commit {COMMIT[:7]} in the git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    return folder / "src"


class ReleasedSite(Site):
    """The release runs this site's server and command line, until `upgrade` is called."""

    def __init__(self, source, folder, settings, shared=None):
        super().__init__(folder, settings, shared)
        self._source = source
        self.cli("server", "start")
        # A client that is given the home would start, or replace, a server with its own code.
        self.client = rota.Client(self.address.url, self.token)
        if "database" not in settings:
            with closing(sqlite3.connect(self.home.database)) as database:
                assert database.execute("SELECT * FROM alembic_version").fetchall() == [(SCHEMA,)]

    def start_cli(self, *arguments, env=None, **options):
        if not self._source:
            return super().start_cli(*arguments, env=env, **options)
        env = os.environ | {"ROTA_HOME": str(self.home.path), "PYTHONPATH": str(self._source)} | (env or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder} | options
        return subprocess.Popen([sys.executable, "-m", "rota", *map(str, arguments)], env=env, **options)

    @property
    def address(self):
        return self.home.address() if self._source else super().address

    @property
    def token(self):
        return self.home.token.read_text() if self._source else super().token

    def upgrade(self):
        """Stops the release's server. The next request starts one with the code under test."""
        personal.stop(self.home)
        self.client.close()
        self._source, self.client = None, rota.Client(home=self.home.path)
