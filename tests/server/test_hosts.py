"""One home on several hosts."""

import errno
import fcntl
import http.client
import http.server
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

import rota
from rota.backends.local import journal
from rota.backends.local.runs import Run
from rota.client import login, personal, transport
from rota.home import Address, Home
from rota.host import this_host
from rota.lifecycle.model import RunKey
from rota.store.files.storage import Folder
from tests.support import needs
from tests.support.hosts import Host
from tests.support.waiting import eventually

_INETD = """
import socket, subprocess, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
while True:
    with listener.accept()[0] as caller:
        subprocess.Popen(sys.argv[2:], stdin=caller, stdout=caller)
"""
_RELAY = (
    "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
    'socket.send_fds(socket.socket(fileno=1), [b"!"], [s.fileno()])'
)
_KILL_THE_SERVER = 'import json, os; os.kill(json.load(open("home/server.lock"))["pid"], 9)'


@pytest.fixture
def start_host(tmp_path):
    for name in ("disk", "shared"):
        (tmp_path / name).mkdir()

    def start(name, *, is_a_container=False, **identity):
        host = Host(name, tmp_path / "shared", None if is_a_container else tmp_path / "disk", **identity)
        stack.callback(host.power_off)
        return host

    with ExitStack() as stack:
        yield start


@pytest.fixture
def stranger():
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as process:
        yield process
        is_unharmed = process.poll() is None
        process.kill()
    assert is_unharmed


def ssh_to(host, folder):
    """A folder with an `ssh` that is OpenSSH's, and reaches a real sshd on the host through a Unix socket."""
    folder.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    settings = f"-oHostKey={folder}/key -oAuthorizedKeysFile={folder}/key.pub -oStrictModes=no"
    sshd, wire = needs.program("sshd"), folder / "wire"
    (folder / "config").write_text(
        f"Host {host.name}\nProxyCommand {sys.executable} -c '{_RELAY}' {wire}\n"
        "ProxyUseFdpass yes\n"
        f"IdentityFile {folder}/key\nUserKnownHostsFile /dev/null\nStrictHostKeyChecking no\n"
        "Host *\nProxyCommand false\n"
    )
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {needs.program("ssh")} -F {folder}/config "$@"\n')
    (folder / "ssh").chmod(0o755)
    serve = f"{sshd} -i -f /dev/null {settings}"
    host.run("sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", sys.executable, "-c", _INETD, wire, *serve.split())
    eventually(wire.exists)
    return folder


def shown(host, job):
    return json.loads(host.rota("show", job, "--json"))


@pytest.mark.slow
def test_login_nodes_share_a_home_on_a_disk_whose_locks_are_each_nodes_own(start_host, tmp_path):
    one = start_host("one")
    tools = ssh_to(one, tmp_path / "tools")
    two = start_host("two")
    one.env["PATH"] = two.env["PATH"] = f"{tools}:{os.environ['PATH']}"
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(one.rota, "ls")
        eventually((tmp_path / "disk/home/host.json").exists)
        assert two.rota("ls") == starting.result()
    job = one.rota("run", "-d", "--", "sh", "-c", "touch up; until [ -e go ]; do sleep .1; done; hostname")
    eventually((tmp_path / "disk/up").exists)
    assert not list((tmp_path / "disk/home").glob("rota.db-[ws]*"))

    assert two.rota("run", "--cpu", "0.1", "--", "hostname") == "one"
    assert "own disk" in two.rota("run", "--", "true", folder=tmp_path, exits=2)
    assert "only there" in two.rota("server", "stop", exits=1)
    for command in ("server start --foreground", "server start --force", "admin backup b.tgz"):
        refusal = two.rota(*command.split(), exits=1)
        assert ("is alive on one" in refusal, "--force" in refusal) == (True, False)
    one.run(sys.executable, "-c", _KILL_THE_SERVER)
    assert shown(two, job)["state"] == "running"
    (tools / "wire").rename(tools / "cut")
    assert "make `ssh one` work" in two.rota("ls", exits=1)

    one.rota("server", "stop")
    assert "still running on one" in two.rota("ls", exits=1)
    (tmp_path / "disk/go").touch()
    eventually(lambda: journal.has_ended(str(next((tmp_path / "disk").glob(f"home/jobs/*/{job}/*/run-0")))))
    assert two.rota("logs", "-f", job) == "one"
    assert (shown(two, job)["attempt"], two.rota("run", "--", "hostname")) == (1, "two")

    two.power_off()
    assert "start --force" in one.rota("ls", exits=1)
    one.rota("server", "start", "--force")
    one.power_off()
    assert job in start_host("one").rota("ls")


@pytest.mark.slow
def test_hosts_that_look_alike_run_no_job_twice(start_host, tmp_path):
    first = start_host("one", machine="a" * 32, has_own_boot=False)
    job = first.rota("run", "-d", "--", "sh", "-c", "hostname >> starts; [ $ROTA_ATTEMPT = 2 ] || sleep 600")
    eventually((tmp_path / "disk/starts").exists)
    same_boot, same_name = start_host("two", has_own_boot=False), start_host("one")
    assert "is alive on one" in same_boot.rota("server", "start", "--foreground", exits=1)
    assert "also named one" in same_name.rota("ls", exits=1)
    first.run(sys.executable, "-c", _KILL_THE_SERVER)
    assert f"job {job} is still running on one" in same_name.rota("server", "start", "--force", exits=1)
    first.rota("server", "start")
    first.run("sh", "-c", "kill -STOP $(pgrep -f 'rota[.]')")
    renamed = start_host("wifi", machine="a" * 32)
    renamed.rota("wait", job)
    assert (tmp_path / "disk/starts").read_text().split() == ["one", "wifi"]
    first.run("sh", "-c", "kill -CONT $(pgrep -f 'rota[.]')")
    eventually(lambda: not first.run("sh", "-c", "pgrep -r DRS -f 'rota[.]|^sleep' || true"))


@pytest.mark.slow
def test_containers_on_one_volume_leave_each_others_tasks_and_need_no_force(start_host, tmp_path):
    old, new = start_host("old", is_a_container=True), start_host("new", is_a_container=True)
    job = old.rota("run", "-d", "--", "sh", "-c", "touch up; [ $ROTA_ATTEMPT = 2 ] || sleep 600")
    eventually((tmp_path / "shared/up").exists)
    # The old container's pids are other processes' here.
    new.run("bash", "-c", "for i in {1..60}; do sleep 600 &>/dev/null & done")
    assert "runs on old" in new.rota("server", "stop", exits=1)
    assert "runs on old" in new.rota("ls", exits=1)
    old.rota("server", "stop")
    assert f"job {job} still runs on old" in new.rota("server", "start", "--force", exits=1)
    old.power_off()
    new.rota("wait", job)
    assert new.run("pgrep", "-xc", "sleep") == "60"


def test_a_pid_or_a_port_that_is_a_strangers_gets_no_signal_and_no_token(tmp_path, stranger, monkeypatch):
    heard = []

    class Impostor(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    (home := Home(tmp_path / "home")).create()
    home.token.write_text("the token")
    monkeypatch.setattr(transport, "_RECONNECT_TIMEOUT", 0)
    monkeypatch.setattr(personal, "_EXIT_TIMEOUT", 0.1)
    with http.server.HTTPServer(("127.0.0.1", 0), Impostor) as port, home.server_lock.open("w") as lock:
        threading.Thread(target=port.handle_request, daemon=True).start()
        fcntl.flock(lock, fcntl.LOCK_EX)
        url = f"http://127.0.0.1:{port.server_port}"
        address = Address(stranger.pid, url, rota.__version__, (), this_host(), "question", "answer")
        print(json.dumps(address._asdict()), file=lock, flush=True)
        with pytest.raises(rota.Unavailable, match="not this home's server"):
            rota.Client(home=home.path).status()
        with pytest.raises(rota.Unavailable, match="not this host's process"):
            personal.stop(home)
    assert len(heard) == 1
    assert "the token" not in heard[0]


def test_the_server_proves_itself_only_to_those_who_can_read_its_home(local):
    with closing(http.client.HTTPConnection(local.address.url.removeprefix("http://"))) as connection:
        connection.request("GET", "/.proof", headers={"rota-question": "a guess"})
        assert connection.getresponse().status == 401


def test_the_pids_in_another_hosts_journal_are_never_signalled(tmp_path, stranger):
    run = Run(RunKey("abcdefghijk", 1, "main", 0, 0), Folder(tmp_path))
    with open(journal.claim(run.journal, wait=False), "wb", buffering=0) as held:
        for kind in ("claimed", "started"):
            held.write(journal.encode(kind, at=1, pid=stranger.pid))
        run.look()
        run.stop()
    (ended,) = run.look()
    assert ended.lost


def test_a_disk_with_no_locks_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    (home := Home(tmp_path)).server_lock.touch()
    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(rota.Unavailable, match=r"cannot lock files in .* `localflock`"):
        personal.ensure_running(home)


def test_a_sign_in_through_a_loopback_port_is_not_used_on_another_host(tmp_path, monkeypatch):
    monkeypatch.setattr(login, "is_on_a_network_disk", lambda _: True)
    login.save(Home(tmp_path), login.Login("http://127.0.0.1:1", "the token", None, is_own=True))
    rota.Client(home=tmp_path)
    monkeypatch.setattr(login, "this_host", lambda: this_host()._replace(name="another"))
    with pytest.raises(rota.Unavailable, match="may be somebody else's"):
        rota.Client(home=tmp_path)
