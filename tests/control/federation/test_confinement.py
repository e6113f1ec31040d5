"""What another site's job reaches on the local backend, with namespaces and with Landlock."""

import json
import os
import select
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import venv
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil
import pytest

import rota
from tests.conftest import MACHINE
from tests.support import needs, reaching
from tests.support.machines import starting_on
from tests.support.people import call, set_queue
from tests.support.site import Site, finished, output, printed, reaches
from tests.support.sites import agreed, approve, bind, found, named, pair, part_at
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines tasks"),
    pytest.mark.slow,
]


def written(path, text="private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


@contextmanager
def guest_of(north, machine, folder):
    """The user's home holds a venv, an editable install and Rota's home. The key lies among the data."""
    user, data = folder / "ada", folder / "data"
    venv.create(user / "work", symlinks=True)
    (packages,) = user.glob("work/lib/*/site-packages")
    written(packages / "tool.pth", f"{user}/tool")
    written(user / "tool/tool/__init__.py", "")
    written(data / "rows")
    key = written(data / "keys/secret.key", os.urandom(32).hex())
    variables = {"HOME": user, "PATH": f"{user}/work/bin:{os.environ['PATH']}", "TOKEN_OF_ADA": "private"}
    site = Site(user, {"local": MACHINE, "secret_key_file": key}, shared=north.shared)
    with closing(site), starting_on(machine, site, **variables) as site.start_again:
        site.start_again()
        site.user, site.data = user, data
        pair(north, named(site, f"s{os.urandom(4).hex()}"))
        found(north, site, name=site.name)
        bind(site, "data", str(data), project=site.name)
        yield site
        call(north, "DELETE", f"/peers/{site.name}")


@pytest.fixture(scope="module", params=["as it is", "ordinary user", "container"])
def guest(request, _long_lived_trio, tmp_path_factory):
    with guest_of(_long_lived_trio[0], request.param, tmp_path_factory.mktemp("guest")) as site:
        site.method = "landlock" if request.param == "container" else "namespaces"
        site.is_ordinary = request.param != "as it is"
        yield site


def sent(north, guest, command=None, **keys):
    return part_at(guest, north.submit(command, **{"project": guest.name, "sites": guest.name} | keys))


def run(north, guest, command=None, **keys):
    return approve(sent(north, guest, command, **keys), guest)


def reached(north, guest, tries):
    script = shutil.copy(reaching.__file__, guest.data)
    listing = written(guest.data / "tries.json", json.dumps(tries))
    finished(part := run(north, guest, f"python {script} {listing}", replicas=2))
    return json.loads(output(part))


@pytest.fixture
def listeners(guest):
    """A socket of each kind, one of them among the data, and a process that has the server's uid."""
    with ExitStack() as stack:

        def bound(family, kind, address):
            sock = stack.enter_context(socket.socket(family, kind))
            sock.bind(address)
            if kind == socket.SOCK_STREAM:
                sock.listen()
            return sock

        short = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        abstract = f"\0rota-test-{os.urandom(4).hex()}"
        made = {
            "tcp": bound(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": bound(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            "unix": bound(socket.AF_UNIX, socket.SOCK_STREAM, f"{short}/agent"),
            "datagram": bound(socket.AF_UNIX, socket.SOCK_DGRAM, f"{short}/log"),
            "abstract": bound(socket.AF_UNIX, socket.SOCK_STREAM, abstract),
        }
        bystander = stack.enter_context(subprocess.Popen(["sleep", "600"]))
        stack.callback(bystander.kill)
        tries = [[way, made[way].getsockname()[1]] for way in ("tcp", "udp")]
        tries += [["unix", f"{short}/agent"], ["unix", abstract], ["datagram", f"{short}/log"]]
        tries += [
            ["signal", bystander.pid],
            ["limit", bystander.pid],
            ["read", f"/proc/{bystander.pid}/environ"],
        ]
        yield made, tries
        assert bystander.poll() is None


def test_it_reaches_what_the_project_binds_and_nothing_else(north, guest, listeners, tmp_path):
    (sockets, tries), user, rows = listeners, guest.user, f"{guest.data}/rows"
    other, wanted = written(tmp_path / "other/rows"), written(tmp_path / "wanted/rows")
    call(guest, "POST", "/projects/other", {})
    bind(guest, "data", other, project="other")
    bind(guest, "input", wanted, "peer_writable", project=guest.name, type="string")
    with (
        tempfile.NamedTemporaryFile(dir="/tmp") as temporary,
        tempfile.NamedTemporaryFile(dir="/dev/shm") as shm,
    ):
        files = [
            guest.home.token,
            guest.home.database,
            guest.home.config,
            guest.data / "keys/secret.key",
            other,
        ]
        files += [written(user / name) for name in ("notes", ".ssh/id", "work/.env", "tool/.env")]
        files += [wanted, temporary.name, shm.name, f"/proc/{guest.address.pid}/root{other}"]
        tries += [["read", str(path)] for path in files]
        tries += [[way, path] for path in (rows, other) for way in ("truncate", "chmod", "touch", "link")]
        tries += [["write", rows], ["write", f"{user}/work/pyvenv.cfg"], ["run", "env | grep TOKEN_OF_ADA"]]
        tries += [["run", "echo >> $(dirname $ROTA_OUTPUT_DIR)/run-0"], ["run", "mv $ROTA_OUTPUT_DIR moved"]]
        tries += [["run", "unshare --user true"], ["tcp", int(guest.address.url.rpartition(":")[2])]]
        allowed = [["read", rows], ["run", "python -c 'import tool, sqlite3'"], ["run", "cat $ROTA_TASKS"]]
        # A datagram is sent without an error even if nobody gets it.
        assert [each for each in reached(north, guest, tries + allowed) if each[0] != "udp"] == allowed
    assert select.select(list(sockets.values()), [], [], 0)[0] == []
    assert list(guest.home.path.glob("**/scratch")) == []


def test_a_denial_names_its_grant_and_the_grant_allows_it(north, guest, listeners, tmp_path):
    (sockets, tries), project = listeners, guest.name
    model, edit = written(tmp_path / "models/base"), f"rota project edit {guest.name}"
    with closing(sqlite3.connect(guest.data / "wal.db")) as database:
        database.executescript("pragma journal_mode=wal; create table t(a)")
    query = f"import sqlite3; sqlite3.connect('{guest.data}/wal.db').execute('select * from t')"
    # An environment is not searched for links, so this one is met only as the task runs.
    written(guest.data / "env/pyvenv.cfg")
    (guest.data / "env/weights").symlink_to(model)
    port = sockets["tcp"].getsockname()[1]
    failing = {
        f"python -c \"open('{model}')\"": ("denied_path", f"`{edit} --read {model}`"),
        f"cat {guest.data}/env/weights": ("denied_path", f"`{edit} --read {model}`"),
        "echo > ${{ site.data }}/new": ("denied_path", f"`{edit} --write {guest.data}`"),
        f"python -c \"open('{guest.data}/rows', 'a')\"": ("denied_path", f"`{edit} --write {guest.data}`"),
        f"python -c \"import os; os.makedirs('{tmp_path}/run/1')\"": ("denied_path", f"--write {tmp_path}`"),
        f"cat {tmp_path}/modles/base": (None, f"there is no {tmp_path}/modles/base on this machine"),
        f'python -c "{query}"': ("denied_path", "immutable=1"),
        f"bash -c 'echo > /dev/tcp/127.0.0.1/{port}'": ("denied_network", f"`{edit} --network`"),
        "echo > ../beside": ("denied_path", "may not write in `..`"),
        "cat missing": (None, "exited with code 1"),
    }
    if guest.is_ordinary:
        (guest.data / "env/python").symlink_to(locked := written(tmp_path / "locked/python"))
        os.chmod(tmp_path / "locked", 0)
        cause = "missing_command" if guest.method == "namespaces" else None
        failing[f"{guest.data}/env/python -V"] = (cause, f"Unix user may not reach {locked}")
    for part, (cause, advice) in {run(north, guest, each): failing[each] for each in failing}.items():
        info = finished(part, "failed")
        assert (info["failure"]["cause"], advice in info["reason"]) == (cause, True), info["reason"]
        assert ("--write" in info["reason"]) == ("--write" in advice)
        assert str(tmp_path) not in north.client.job(part.id).reason

    for path in (guest.home.path / "jobs", "/", "/proc/1", tmp_path / "none"):
        guest.cli("project", "edit", project, "--read", path, exits=2)
    with pytest.raises(rota.InvalidInput, match="could change what this site runs"):
        guest.client.grant_to_project(project, write=guest.user / "work")
    said = guest.cli(
        "project", "edit", project, "--read", tmp_path / "models", "--write", guest.data, "--network"
    )
    assert "are confined, with the network" in said.stdout
    shown = guest.cli("review", (part := sent(north, guest, "true")).id)
    assert f"{tmp_path}/models, to read\n" in shown.stdout
    assert "can send out whatever it reads" in shown.stderr
    assert part.review()["reach"]["confined_by"] == guest.method
    part.cancel()
    assert str(tmp_path) not in json.dumps(call(north, "GET", f"/projects/{project}"))

    # An earlier job could have left this link, in a folder that it may write.
    (guest.data / "best").symlink_to(other := written(tmp_path / "other"))
    bind(guest, "best", str(guest.data / "best"), project=project)
    assert "which a job may have made" in finished(run(north, guest, f"cat {other}"), "failed")["reason"]
    (guest.data / "best").unlink()
    allowed = [*tries[:2], ["read", model], ["write", f"{guest.data}/rows"], ["chmod", f"{guest.data}/rows"]]
    denied = [*tries[2:], ["write", model], ["read", other], ["write", f"{guest.data}/keys/secret.key"]]
    assert reached(north, guest, allowed + denied) == allowed
    assert sockets["udp"].recv(3) == b"out"
    grants = guest.client.grant_to_project(project, remove=[tmp_path / "models", guest.data], network=False)
    assert grants == {"read": [], "write": [str(guest.shared)], "network": False, "unconfined": False}


def test_no_job_runs_on_the_part_of_its_data_that_needs_no_link(north, guest, tmp_path):
    """The folders are laid out as Hugging Face's cache is."""
    (snapshot := tmp_path / "snapshots/main").mkdir(parents=True)
    for name in "abcd":
        written(tmp_path / "blobs" / name, name)
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    for name, target in {"same": "a", "broken": "../none", "null": os.devnull}.items():
        (snapshot / name).symlink_to(target)
    guest.client.grant_to_project(guest.name, read=snapshot)
    grant = f"`rota project edit {guest.name} --read {tmp_path}/blobs`"
    command = f"for f in {snapshot}/?; do if test -f $f; then cat $f; fi; done"
    part = reaches(sent(north, guest, command), "review")
    assert grant in part.review()["warnings"][0]
    info = finished(approve(part, guest), "failed")
    assert (info["failure"]["cause"], grant in info["reason"]) == ("denied_path", True)
    assert "blobs" not in output(part) + json.dumps(call(north, "GET", f"/jobs/{part.id}"))
    guest.client.grant_to_project(guest.name, read=tmp_path / "blobs")
    finished(part := run(north, guest, command))
    assert output(part) == "abcd"
    guest.client.grant_to_project(guest.name, remove=[snapshot, tmp_path / "blobs"])


@pytest.mark.parametrize("command", ["true", "sleep 600"])
def test_a_link_that_is_found_only_after_the_start_fails_the_task_too(command, tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "rows").symlink_to(written(tmp_path / "archive"))
    said = subprocess.check_output([sys.executable, "-c", LATE, tmp_path, *command.split()], text=True)
    assert said.startswith(f"1 is confined, and {data}/rows is a link to {tmp_path}/archive")


LATE = """
import os, sys
from rota.backends.local.conditions import Changes
from rota.backends.local.confinement import methods, plan, sandbox
from rota.backends.local.launch_request import LaunchRequest
sandbox._SEARCH_FIRST, folder = 0, sys.argv[1]
os.makedirs(own := f"{folder}/job/task/outputs")
os.makedirs(f"{folder}/first/file")
read = [f"{folder}/data", f"{folder}/first"]
task = LaunchRequest._make([None] * len(LaunchRequest._fields))
task = task._replace(argv=sys.argv[2:], env={}, inputs={}, listings={})
task = task._replace(workdir=own, outputs=own, checkpoints=own)
box = methods.Landlocked(task, plan.Plan("landlock", read, [], False, [], {"PATH": ""}, [], own, False))
box.build()
ending = {"exit_code": os.waitpid(box.start(task, Changes(), 2), 0)[1]}
box.conclude(ending, len, bool)
box.remove()
print(ending["exit_code"], ending["denied"])
"""
SAVING = """
import os, sys, tempfile
saved = os.environ["ROTA_CHECKPOINT_DIR"]
for place in (".", tempfile.gettempdir(), os.environ["ROTA_OUTPUT_DIR"]):
    open(f"{place}/new", "w").write("weights")
    os.replace(f"{place}/new", f"{saved}/last")
os.link(f"{saved}/last", "best")
os.symlink(sys.argv[1], "data")
for old, new in [("data/rows", "rows"), ("best", "data/best"), ("best", f"{saved}/../best"), (saved, "all")]:
    try:
        os.rename(old, new)
        print("moved", old)
    except OSError:
        pass
print(open("best").read(), os.listdir(saved), open(sys.argv[2]).read())
for folder in sys.argv[3:]:
    try:
        os.makedirs(folder := os.path.expanduser(folder), exist_ok=True)
        open(f"{folder}/model", "w").write("weights")
    except OSError:
        print("denied", folder)
"""


def test_what_it_saves_is_renamed_into_place_or_denied_or_kept(north, guest, tmp_path):
    script = written(guest.data / "saving.py", SAVING)
    written(guest.user / "results/old")
    bind(guest, "notes", "~/results/old", project=guest.name)
    with tempfile.TemporaryDirectory(dir="/tmp") as real, tempfile.TemporaryDirectory(dir="/tmp") as above:
        guest.client.grant_to_project(guest.name, read=(granted := written(Path(above, "granted"))))
        (guest.user / "runs").mkdir()
        command = f"python {script} {guest.data} ${{{{ site.notes }}}} {above}/new {real}/new '~/runs'"
        finished(part := run(north, guest, command))
        guest.client.grant_to_project(guest.name, remove=granted)
    denied, kept = ([above], [real]) if guest.method == "namespaces" else ([above, real], [])
    assert output(part).splitlines() == ["weights ['last'] private", *(f"denied {d}/new" for d in denied)]
    shown = guest.cli("show", part.id)
    for folder in (*kept, f"{guest.user}/runs"):
        assert f"--write {folder}`" in shown.stdout + shown.stderr
        (model,) = guest.home.path.glob(f"**/{part.id}/*/stray-0{folder}/**/model")
        assert model.read_text() == "weights"
        assert folder not in json.dumps(call(north, "GET", f"/jobs/{part.id}"))


ECHO = """
import os, signal, socket, sys
if os.environ["ROTA_ROLE"] == "far":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved")))
with socket.create_server(("127.0.0.1", int(os.environ["ROTA_PORT_RPC"]))) as listener:
    print("listening", flush=True)
    while True:
        with listener.accept()[0] as caller:
            caller.sendall(os.environ["ROTA_SITE"].encode() + b"\\n")
"""


def test_it_is_visited_and_stopped_as_any_task_and_has_its_tunnel_after_a_crash(north, guest):
    set_queue(guest, "default", shells_after_review=True)
    script = written(north.shared / "echo.py", ECHO)
    roles = {
        # The shell ends at once, so the program is an orphan.
        "far": {"sites": guest.name, "command": f"(setsid python {script} &); sleep 600", "ports": ["rpc"]},
        "near": {"sites": "north", "command": f"python {script}", "ports": ["rpc"]},
    }
    job = north.submit(project=guest.name, roles=roles)
    printed(part := approve(part_at(guest, job), guest), "listening")
    printed(job, "listening")

    def answer(site, role):
        return site.cli(
            "exec", job.id, "--", "bash", "-c", f"head -1 </dev/tcp/${{ROTA_PEER_{role}_RPC/:/\\/}}"
        ).stdout

    assert (answer(guest, "NEAR"), answer(north, "FAR")) == ("north\n", f"{guest.name}\n")
    guest.cli("exec", job.id, "--", "cat", guest.home.token, exits=1)
    if guest.method == "namespaces":
        listening = (
            each for each in psutil.Process(guest.address.pid).net_connections() if each.status == "LISTEN"
        )
        assert [each.laddr.port for each in listening] == [int(guest.address.url.rpartition(":")[2])]
    guest.kill_server()
    guest.start_again()
    assert (answer(guest, "NEAR"), answer(north, "FAR")) == ("north\n", f"{guest.name}\n")
    job.cancel()
    assert [info["attempt"] for info in agreed(job, [north, guest], "cancelled")] == [1, 1]
    assert "saved" in output(part)
    if guest.method == "namespaces":
        eventually(lambda: not list(guest.home.path.glob("**/network-*")), "its network to go")

    greedy = run(
        north,
        guest,
        "python -c 'import time; a = b\"a\" * 2**27; time.sleep(600)'",
        resources={"memory": "32Mi"},
    )
    assert finished(greedy, "failed")["failure"]["cause"] == "out_of_memory"


def test_a_link_does_not_get_it_another_programs_metrics(north, guest, tmp_path):
    theirs = written(tmp_path / "theirs/metrics.csv", "step,loss\n1,0.5\n2,777\n3,777\n")
    gate = north.gate()
    swap = f"{gate.wait}; mv logs old; ln -s {os.path.dirname(theirs)} logs"
    part = run(north, guest, f"mkdir logs; printf 'step,loss\\n1,0.5\\n' > logs/metrics.csv; {swap}")
    eventually(part.metrics, "its own metrics")
    gate.open()
    finished(part)
    assert [each["values"] for each in part.metrics()] == [[0.5]]


def test_pip_is_told_that_it_lacks_the_network(trio):
    north, east, _ = trio
    pip = "python -m pip --isolated install --index-url http://index.invalid absent"
    part = approve(part_at(east, north.submit("true", setup=pip, sites="east")), east)
    assert (
        "has no network; `rota project edit study --network` grants that"
        in finished(part, "failed")["reason"]
    )


def test_it_is_confined_as_a_unix_user_of_its_own_too(north, tmp_path):
    needs.root()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, guest_of(north, "as it is", tmp_path) as guest:
        os.chmod(folder, 0o755)
        guest.configure(local=MACHINE | {"task_folder": f"{folder}/tasks"})
        guest.cli("project", "edit", guest.name, "--unix-user", "nobody")
        public = written(Path(folder, "public"))
        command = f"id -un; cat ${{{{ site.data }}}}/rows; touch here ~/there; test ! -e {public}"
        finished(part := run(north, guest, f"set -e; {command}"))
        assert output(part) == "nobody\nprivate"


def test_where_it_cannot_be_confined_it_is_refused_until_an_administrator_opts_out(north, tmp_path):
    with guest_of(north, "old container", tmp_path) as guest:
        reason = finished(sent(north, guest, "true"), "failed")["reason"]
        assert "namespaces (unshare: Operation not permitted)" in reason
        assert f"`rota project edit {guest.name} --unconfined`" in reason
        assert "other sites' jobs are refused, since" in guest.cli("doctor", exits=1).stdout
        guest.cli("project", "edit", guest.name, "--unconfined")
        part = reaches(sent(north, guest, f"cat {written(tmp_path / 'other')}"), "review")
        assert "It is not confined" in part.review()["warnings"][0]
        finished(approve(part, guest))

        # The choice is read again as each attempt starts.
        part = reaches(sent(north, guest, "true"), "review")
        guest.cli("project", "edit", guest.name, "--confined")
        assert "must be confined" in finished(approve(part, guest), "failed")["reason"]


def test_another_user_of_the_machine_cannot_use_the_tunnel(trio):
    needs.root()
    north, east, _ = trio
    script = written(north.shared / "echo.py", ECHO)
    roles = {
        "far": {"sites": "east", "command": f"python {script}", "ports": ["rpc"]},
        "near": {"sites": "north", "command": "echo door $ROTA_PEER_FAR_RPC; sleep 600"},
    }
    port = printed(approve(north.submit(roles=roles), east), "door").rpartition(":")[2].strip()
    command = ["bash", "-c", f"head -1 </dev/tcp/127.0.0.1/{port}"]
    said = [subprocess.run(command, user=uid, capture_output=True, text=True).stdout for uid in (0, 65534)]
    assert said == ["east\n", ""]
