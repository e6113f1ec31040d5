"""PostgreSQL and an S3 server, each started for the tests alone."""

import fcntl
import glob
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.support import needs
from tests.support.waiting import eventually

# Set where pods must reach these servers too, as in the chart's test.
HOST = os.environ.get("ROTA_TEST_HOST", "127.0.0.1")
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_REGION": "us-east-1"}


@cache
def _port_claims():
    return os.open(
        Path(tempfile.gettempdir(), f"rota-test-ports-{os.getuid()}"), os.O_RDWR | os.O_CREAT, 0o600
    )


def free_ports(count):
    """From below the range that the kernel hands out by itself, and above Rota's own.

    A server takes seconds to bind them, so a lock on the port's byte keeps other test processes off each.
    """
    ports = []
    for port in random.sample(range(29_000, 32_700), 200):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            fcntl.lockf(_port_claims(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            ports.append(port)
        if len(ports) == count:
            break
    return ports


def free_port():
    return free_ports(1)[0]


def programs_of_postgres():
    needs.module("psycopg")
    folders = os.pathsep.join(glob.glob("/usr/lib/postgresql/*/bin"))
    return Path(needs.program("postgres", folders)).resolve().parent


class PostgreSql:
    def __init__(self):
        self._bin = programs_of_postgres()
        self._folder = Path(tempfile.mkdtemp(prefix="rota-postgres-"))
        # It refuses to run as root.
        self._as = {"user": 65534, "group": 65534, "cwd": self._folder} if os.geteuid() == 0 else {}
        if self._as:
            os.chown(self._folder, 65534, 65534)
        (self.port,) = free_ports(1)
        init = [
            self._bin / "initdb",
            "-D",
            self._folder,
            "-U",
            "rota",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(init, check=True, capture_output=True, **self._as)
        if HOST != "127.0.0.1":
            with (self._folder / "pg_hba.conf").open("a") as rules:
                rules.write("host all all all trust\n")
        self.start()

    def start(self):
        options = ["-D", self._folder, "-p", str(self.port), "-h", HOST, "-k", ""]
        self._process = subprocess.Popen(
            [self._bin / "postgres", *options], stderr=subprocess.DEVNULL, **self._as
        )
        ready = [self._bin / "pg_isready", "-q", "-h", HOST, "-p", str(self.port), "-U", "rota"]
        eventually(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL to start")

    def stop(self, how=signal.SIGINT):
        self._process.send_signal(how)
        self._process.wait()

    def new_database(self, options=""):
        import psycopg

        name, server = f"test_{os.urandom(6).hex()}", f"postgresql://rota@{HOST}:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{server}/{name}"

    def dump(self, url):
        """Without the lines that only this version of PostgreSQL understands."""
        text = subprocess.check_output([self._bin / "pg_dump", "--no-owner", url], text=True)
        return re.sub(r"(?m)^((--|SET |\\(un)?restrict |SELECT pg_catalog.set_config).*)?\n", "", text)

    def load(self, url, dump):
        command = [self._bin / "psql", "-qX1", "-v", "ON_ERROR_STOP=1", "-f", dump, url]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)


class SeaweedFs:
    def __init__(self, folder):
        needs.module("obstore")
        identity = {"accessKey": S3_KEYS["AWS_ACCESS_KEY_ID"], "secretKey": S3_KEYS["AWS_SECRET_ACCESS_KEY"]}
        identities = [
            {"name": "test", "credentials": [identity], "actions": ["Admin", "Read", "Write", "List"]}
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        parts = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        ports = dict(zip(parts, free_ports(len(parts)), strict=True))
        options = {
            **ports,
            "dir": folder,
            "ip": HOST,
            "ip.bind": HOST,
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.raftHashicorp": "true",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 16,
            "volume.minFreeSpace": "100MiB",
        }
        command = [needs.program("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        self.endpoint = f"http://{HOST}:{ports['s3.port']}"
        self._filer = f"http://{HOST}:{ports['filer.port']}"
        try:
            eventually(self._is_ready, "SeaweedFS to start")
        except BaseException:
            self.close()
            raise

    def new_settings(self):
        return {"storage": f"s3://rota/{os.urandom(6).hex()}", "s3_endpoint": self.endpoint}

    def close(self):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        from rota.store.files.s3 import Bucket

        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError):
            direct.open(urllib.request.Request(f"{self._filer}/buckets/rota/", method="POST")).close()
        with suppress(OSError):
            Bucket("s3://rota", self.endpoint).put("probe", b"x" * 2000)
            return True
