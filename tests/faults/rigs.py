"""What a fault run strikes: servers with a database, a disk and a clock of their own."""

import json
import mmap
import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import sqlalchemy

import rota
from rota.client.server_environment import server_command
from rota.errors import Unavailable
from rota.home import Home
from tests.support import needs
from tests.support.cluster import JOB_KINDS, NO_REQUESTS, ClusterSite
from tests.support.hooks import Hook, serving
from tests.support.people import set_queue
from tests.support.servers import PostgreSql, free_ports
from tests.support.waiting import eventually

MARKER = "FAULT_RUN"
"""Every process of a run has the run's folder in this variable."""
SLOTS = 8


class Disk:
    """A small file system, which is filled by shrinking it to what it holds."""

    _ROOMY = "size=512m,nr_inodes=500k"

    def __init__(self, path):
        self._path = path
        needs.root()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", self._ROOMY, "tmpfs", path]).returncode:
            needs.missing("leave to mount a small disk")

    def leave_blocks(self, count):
        self._shrink(lambda now: f"size={(now.f_blocks - now.f_bfree + count) * now.f_frsize}")

    def leave_inodes(self, count):
        self._shrink(lambda now: f"nr_inodes={now.f_files - now.f_ffree + count}")

    def make_room(self):
        assert self._remount(self._ROOMY)

    def close(self):
        subprocess.run(["umount", "--lazy", self._path], check=True)

    def _shrink(self, limit):
        # It is refused if more has been written meanwhile.
        eventually(lambda: self._remount(limit(os.statvfs(self._path))), "the disk to shrink")

    def _remount(self, options):
        command = ["mount", "--options-mode", "ignore", "-o", f"remount,{options}", self._path]
        return subprocess.run(command, capture_output=True).returncode == 0


class Clock:
    """What startup/sitecustomize.py adds to the time."""

    def __init__(self, path):
        path.write_bytes(bytes(8))
        with path.open("r+b") as file:
            self._shift = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")

    def step(self, seconds):
        self._shift[0] += seconds


class Server:
    """Its log is kept off the small disk, so that it tells what happened while that was full."""

    def __init__(self, rig, name, settings):
        self.home, self.log = Home(rig.folder / "disk" / name), rig.folder / f"{name}.log"
        self.home.create()
        (port,) = free_ports(1)
        self.home.config.write_text(json.dumps(settings | {"listen": {"port": port}}))
        self._url, self._folder = f"http://127.0.0.1:{port}", rig.folder
        self.process = None
        self.is_frozen = False
        self.client = self.new_client()

    def new_client(self):
        return rota.Client(self._url, (self._folder / "token_file").read_text(), home=self.home.path)

    def start(self):
        if self.process is None or self.process.poll() is not None:
            command, env = server_command(self.home)
            paths = filter(None, [str(Path(__file__).with_name("startup")), env.get("PYTHONPATH")])
            env |= {MARKER: str(self._folder), "PYTHONPATH": os.pathsep.join(paths)}
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log, cwd="/")

    def status(self):
        """None unless it answers. A new client does not wait for a server to come back."""
        with suppress(Unavailable), self.new_client() as client:
            return None if self.is_frozen else client.status()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Rig(ExitStack):
    """One server on SQLite, with local tasks."""

    threads = ("inbox", "watcher")

    def __init__(self, folder, *, small_disk=False):
        super().__init__()
        self.folder = folder
        self.deleted_pods = set()
        self.witnesses = folder / "witnesses"
        self.job_defaults = {"env": {MARKER: str(folder)}}
        self.slot = {"cpu": 1, "gpu": 0.5}
        self._has_small_disk = small_disk

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._build()
            on_failure.pop_all()
        return self

    @property
    def client(self):
        return self.servers[0].client

    def await_servers(self):
        def all_serve():
            for server in self.servers:
                server.start()
            statuses = [server.status() for server in self.servers]
            return all(statuses) and any(status["leads"] for status in statuses)

        eventually(all_serve, f"the servers to come back; see {self.folder}", patience=180)

    def processes(self, name=None):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if name in (None, process.name()) and process.environ().get(MARKER) == str(self.folder):
                    found.append(process)
        return found

    def arm(self, *places):
        """See startup/injected.py. Returns whether any was not armed already."""
        new = set(places) - set(self.armed())
        for place in new:
            (self.folder / "armed" / place).touch()
        return bool(new)

    def armed(self):
        return os.listdir(self.folder / "armed")

    def objects(self):
        """What the run has on a cluster."""
        return []

    def sql(self, statement, **values):
        """Behind the servers' backs. Returns the rows, if there are any."""
        engine = sqlalchemy.create_engine(self._database_url, poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            result = connection.execute(sqlalchemy.text(statement), values)
            return result.all() if result.returns_rows else None

    def _build(self):
        (self.folder / "disk").mkdir()
        (self.folder / "armed").mkdir()
        self.clock = Clock(self.folder / "clock")
        self.hook = self.enter_context(serving(Hook))
        dead = self.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        destinations = {"dead": f"http://127.0.0.1:{dead}/", "hook": f"http://{self.hook.address}/"}
        settings = {"storage": str(self.folder / "disk/storage"), "destinations": destinations}
        for name in ("token_file", "secret_key_file"):
            (self.folder / name).write_text(os.urandom(16).hex())
            settings[name] = str(self.folder / name)
        if self._has_small_disk:
            self.disk = Disk(self.folder / "disk")
            self.callback(self.disk.close)
        self.servers = self._servers(settings | self._database())
        self.callback(self._kill_all)
        self.await_servers()

    def _database(self):
        self._database_url = f"sqlite:///{Home(self.folder / 'disk/server').database}"
        return {}

    def _servers(self, settings):
        self.witnesses.mkdir()
        return [Server(self, "server", settings | {"local": {"cpu": SLOTS, "gpu": SLOTS // 2}})]

    def _kill_all(self):
        for server in self.servers:
            server.client.close()
            if server.process:
                server.kill()
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()


class PostgresRig(Rig):
    """One server with local tasks. Its database is not on the small disk."""

    threads = (*Rig.threads, "lease")

    def _database(self):
        self.postgres = PostgreSql()
        self.callback(self.postgres.close)
        url = self.postgres.new_database()
        self._database_url = url.replace("postgresql:", "postgresql+psycopg:")
        return {"database": url}


class ClusterRig(PostgresRig):
    """Two replicas, with pods in a namespace of their own."""

    threads = ("inbox", "lease", "listener")

    @property
    def address(self):
        return self.servers[0].home.address()

    @property
    def token(self):
        return self.servers[0].home.token.read_text()

    def _build(self):
        super()._build()
        set_queue(self, "default", ceiling={"cpu": SLOTS * self.slot["cpu"]})

    def _servers(self, settings):
        unnoticed = {"spec": {"containers": [{"name": "task", "resources": NO_REQUESTS}]}}
        self.site = ClusterSite(self.folder / "unserved", pod_patch=unnoticed)
        self.callback(self.site.close)
        self.witnesses, self.slot = self.site.shared, {"cpu": 0.01}
        self.job_defaults |= self.site.job_defaults
        return [Server(self, name, settings | self.site.settings) for name in ("first", "second")]

    def objects(self):
        return [each for each in self.site.get(JOB_KINDS) if "rota/errand" not in each["metadata"]["labels"]]


RIGS = {"sqlite": Rig, "postgres": PostgresRig, "cluster": ClusterRig}
