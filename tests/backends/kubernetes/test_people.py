"""What one person's pods may show to others, and do to others' files."""

import json
import os

import pytest

from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.settings import KubernetesSettings
from tests.support.people import Person, set_queue
from tests.support.plans import plan_of
from tests.support.site import finished, output, printed, reaches

WORK = {"claim": "disk", "sub_path": "work/{queue}", "mount": "/work"}
SQLITE = """python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute(sys.argv[2])'"""


def owner_of(path):
    return path.stat().st_uid, path.stat().st_gid


@pytest.mark.parametrize(
    ("server", "settings", "expected"),
    [
        (0, {}, [0, 65532]),
        (1000, {}, [1000, 1000]),
        (0, {"users": {"alice": {"uid": 0, "gid": 0}, "admin": {"uid": 5, "gid": 5}}}, [5, 0]),
        (1000, {"default_user": {"uid": 7, "gid": 7}}, [1000, 7]),
    ],
)
def test_only_the_owner_gets_root_from_the_server(monkeypatch, server, settings, expected):
    monkeypatch.setattr(os, "getuid", lambda: server)
    chosen = KubernetesSettings.model_validate(settings)
    assert [chosen.user(name, is_owner=name == "admin").uid for name in ("admin", "alice")] == expected


def test_a_job_that_needs_root_is_warned_and_one_without_secrets_has_no_masker():
    keys, users = {"setup": "apt-get -qq install git"}, {"alice": {"uid": 5, "gid": 5}}
    assert "apt-get needs root" in plan_of(keys, users=users)["warnings"]
    plan = plan_of(keys)
    assert (plan["warnings"], "rota-mask" in json.dumps(plan["pods"])) == ("", False)


def test_roots_job_readies_a_queues_folder_too():
    (pod,) = plan_of({}, volumes={"work": WORK | {"group": 50}})["pods"]
    assert pod["spec"]["securityContext"]["supplementalGroups"] == [50]
    assert pod["spec"]["containers"][0]["name"] == names.OWNER


@pytest.mark.cluster
def test_secrets_reach_neither_the_nodes_log_nor_the_pod(kubernetes):
    kubernetes.client.set_secret("PASS", "Zq7a/Zq7b'\"é")
    gate = kubernetes.gate()
    command = f"""
        printf %s "${{PASS:0:3}}"; sleep 0.2; echo "${{PASS:3}}" >&2
        python3 -c 'import json, os; print(json.dumps(os.environ["PASS"]))'
        printf 'a\\0b\\n50%%'
        {gate.wait}
        trap 'echo "saved $PASS"; exit 3' TERM
        # The task goes on without its masker.
        kill -KILL $(pgrep -f 'rota-mask/(mask|sed)' | grep -vx -e 1 -e $$); echo ' ready'
        sleep 600 & wait
    """
    job = kubernetes.submit(command, setup='(set -x; : "$PASS")', secrets=["PASS"])
    lines = "+ : '***'\n***\n\"***\"\na\0b\n"
    assert printed(job, "50%") == f"{lines}50%"
    assert kubernetes.node_log(job, "b\n") == lines
    assert "Zq7" not in kubernetes.kubectl("get", "pods,events", "-o", "json")
    gate.open()
    printed(job, "ready")
    job.cancel()
    finished(job, "cancelled")
    assert output(job) == f"{lines}50% ready\nsaved ***\n"


@pytest.mark.cluster
def test_a_queue_shares_its_folder_and_nobody_takes_anothers_files(own):
    disk = own.disk / "kept"
    volumes = {
        "work": {"host_path": str(disk), "sub_path": "work/{queue}", "mount": "/work"},
        "home": {"host_path": str(disk), "sub_path": "home/{user}", "mount": "/mine"},
    }
    users = {"alice": {"uid": 1200, "gid": 1200}, "bob": {"uid": 33, "gid": 1300}}
    own.set(volumes=own.kubernetes["volumes"] | volumes, users=users)
    set_queue(own, "vision")
    alice, bob = (Person(own, name, vision="member") for name in users)
    (disk / "home/bob").mkdir(parents=True)
    (disk / "home/bob/data").touch()
    gate = own.gate()
    first = alice.submit(
        "set -e; mkdir /work/cache; echo a >/work/cache/f; touch /mine/f $ROTA_CHECKPOINT_DIR/c; "
        f"touch /work/open.db; "
        f"{SQLITE} /work/open.db 'create table a(x)'; {SQLITE} /work/study.db 'create table a(x)'; "
        "mv $(mktemp -p /work) /work/best; whoami; id -nu 1; ssh -TG localhost >/dev/null; echo ~ up; "
        f"{gate.wait}; touch /work/later; echo c >>/work/cache/g",
        queue="vision",
    )
    assert printed(first, "up") == "alice\ndaemon\n/rota/home up\n"
    second, third = (
        bob.submit(command, queue="vision")
        for command in (
            f"set -e; whoami; echo b >>/work/cache/f; echo b >/work/cache/g; touch /work/b; "
            f"{SQLITE} /work/open.db 'drop table a'; {SQLITE} /work/study.db 'drop table a'",
            "cd /work; cat best",
        )
    )
    for job, path, mode in ((second, "/work/study.db", 644), (third, "/work/best", 600)):
        summary = finished(job, "failed")["failure"]["summary"]
        assert f"{path} belongs to uid 1200, and its mode {mode}" in summary
        assert f"chmod -R g+rwX {path}" in summary
    # The image knows this uid.
    assert "\nwww-data\n" in output(second)
    assert "you cannot write to /mine, which belongs to 0:0" in output(second)
    gate.open()
    finished(first)
    work = disk / "work/vision"
    assert [(work / "cache" / name).read_text() for name in "fg"] == ["a\nb\n", "b\nc\n"]
    assert [owner_of(each) for each in (work, work / "b", disk / "home/alice", disk / "home/bob")] == [
        (0, 65532),
        (33, 65532),
        (1200, 1200),
        (0, 0),
    ]

    # Resuming from another's checkpoints leaves them theirs.
    own.set(users=users | {"admin": {"uid": 1400, "gid": 1400}})
    own.configure(owner="admin")
    clone = own.client.job(first.id).clone(resume=True)
    clone.cancel()
    checkpoints = [disk / "checkpoints" / each.id for each in (first, clone)]
    assert [owner_of(each)[0] for folder in checkpoints for each in (folder, folder / "c")] == [
        *(1200, 1200),
        *(1400, 1400),
    ]


@pytest.mark.cluster
@pytest.mark.slow
def test_a_job_fails_with_the_name_of_a_host_path_that_is_missing(own):
    own.set(
        volumes={"work": {"host_path": f"{own.disk}/absent/{{queue}}", "mount": "/work"}}, checkpoints=None
    )
    failure = finished(own.submit("true"), "failed")["failure"]
    assert failure["cause"] == "missing_folder"
    assert f"has no folder {own.disk}/absent, " in failure["summary"]


@pytest.mark.cluster
def test_the_default_user_runs_an_ordinary_script_and_resumes_what_root_wrote(own):
    if os.getuid():
        own.set(default_user={"uid": 65532, "gid": 65532})
    disk = own.disk / "kept"
    scratch = {"host_path": str(disk), "sub_path": "scratch/{job}", "mount": "/scratch"}
    own.set(users={"carol": {"uid": 0, "gid": 0}}, volumes=own.kubernetes["volumes"] | {"scratch": scratch})
    script = """
        set -e; mkdir -p $ROTA_CHECKPOINT_DIR/d; id -u >>$ROTA_CHECKPOINT_DIR/d/ids
        if [ $(id -u) = 0 ]; then chmod -R go= $ROTA_CHECKPOINT_DIR; echo up; sleep 600; fi
        cat $ROTA_CHECKPOINT_DIR/d/ids
        echo here >new && cat new && test -f etc/os-release
        mkdir -p ~/.local/bin && cp /usr/bin/whoami ~/.local/bin/installed && installed
        python3 -c 'import getpass, os, pwd; print(getpass.getuser(), pwd.getpwuid(os.getuid()).pw_dir)'
        ssh main-0 whoami
    """
    job = own.client.job(Person(own, "carol", default="member").submit(script, ssh=True, grace=0).id)
    printed(job, "up")
    job.pause()
    reaches(job, "paused")
    # Another's data is behind a link, where the job's own folder was.
    (disk / "scratch" / job.id).rename(disk / "data")
    (disk / "data/f").touch()
    (disk / "scratch" / job.id).symlink_to("../data")
    own.set(users={})
    job = own.client.job(job.id)
    job.resume()
    finished(job)
    assert output(job, attempt=2) == "0\n65532\nhere\ncarol\ncarol /rota/home\ncarol\n"
    assert owner_of(disk / "data") == owner_of(disk / "data/f") == (0, 0)
