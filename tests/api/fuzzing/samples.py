"""Values that a schema does not lead to: those that a server accepts, and those that often trip one."""

import io
import zipfile

PASSWORD = "the usual password"
with zipfile.ZipFile(_zipped := io.BytesIO(), "w") as _archive:
    _archive.writestr("model", "weights")
ZIP = _zipped.getvalue()

AWKWARD = [
    *(
        "\0",
        "a\0b",
        "\ud800",
        "a\udc80",
        "\n",
        "a\r\nb",
        "",
        " ",
        "%",
        "_",
        "\\",
        "'",
        "*",
        "..",
        "a/../b",
        "/",
    ),
    *("ß", "İ", "²", "٣", "\U0010ffff", "\uffff", "${{ x }}", "a=b=c", "a@99999999999999999999", "org:"),
    "".join(chr(0x4E00 + at * 7919 % 20000) for at in range(250)),
    "".join(chr(0x4E00 + at * 7919 % 20000) for at in range(4000)),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "99999999999999w", "1e-320s", "9" * 5000),
    *(0, -1, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308, 5e-324, float("nan"), float("inf")),
    *(None, True, [], {}, [[]], {"a": {"\0": "\0"}}, {"\ud800": 1}),
]

# The first of each is for the plain request.
NAMES = {
    "queue": ["careful", "default"],
    "user": ["spare"],
    "member": ["spare", "org:lab"],
    "owner": ["caller"],
    "project": ["study"],
    "site": ["north", "south"],
    "node": ["local"],
    "role": ["viewer", "admin"],
    "action": ["pause", "resume", "cancel", "remove", "restore"],
    "area": ["outputs", "code", "checkpoints"],
    "path": ["model"],
    "task": ["main-0", "main"],
    "port": ["http"],
    "name": ["lab", "KEY", "loss", "lab@1"],
    "label": ["team", "team=vision"],
    "digest": ["0"],
    "within": ["*"],
    "cursor": ["1", "1_0.5", "main-0:0"],
    "param": ["x", "x=1", "x<=1e-3"],
    "metric": ["loss"],
    "text": ["a"],
    "line": ["main-0:end", "main-0:0"],
    "sort": ["loss"],
}

SWEEP = {"params": {"x": [1]}, "metric": {"name": "loss", "goal": "min"}}
WAITING = [
    {"command": "true", "timeout": 60},
    {"command": "true", "queue": "careful"},
    {"command": "true", "ports": ["http"], "service": {}},
    {"command": "true", "project": "study", "sites": "here"},
    {"command": "true", "sweep": SWEEP},
    {"jobs": {"a": {"command": "true"}, "b": {"command": "true", "needs": "a"}}},
]

_SPECS = [
    {
        "command": "true",
        "name": "n",
        "labels": {"team": "vision"},
        "priority": 1,
        "timeout": 9,
        "results": "r",
    },
    {"command": ["true", "${{ params.x }}"], "params": {"x": 1}, "env": {"A": "b"}, "secrets": ["KEY"]},
    {"roles": {"w": {"command": "true", "replicas": 2, "resources": {"cpu": 1, "memory": "1G", "gpu": 1}}}},
    {"command": "true", "retries": 1, "backoff": 1, "grace": 1, "metrics": ["loss"], "queue": "careful"},
    {"command": "true", "sweep": {"params": {"x": [1, "a"], "y": {"start": 1, "end": 2, "step": 1}}}},
    {"jobs": {"a": {"command": "true", "params": {"x": "y"}}}, "description": "d", "project": "study"},
    {"command": "true", "ports": {"http": 80}, "service": {"ready": "/", "drain": 1}, "name": "other"},
    {
        "command": "true",
        "param_types": {"x": {"type": "number", "min": 1, "description": "d"}},
        "params": {"x": 2},
    },
]
_VARIED = {"params": {"x": 2}, "param_texts": {"x": "3"}, "overrides": {"name": "m", "cpu": 2}}
_JOBS = [
    *({"spec": each} for each in _SPECS),
    {"source": "command: 'true'", "filename": "job.yaml", "git": {"commit": "c", "branch": "b"}, **_VARIED},
    {"spec": {"command": "true", "code": "."}, "code": "0", "idempotency_key": "once"},
    {"template": "lab"},
    {"spec": {"command": "true", "env_file": "e"}, "env_files": {"e": "A=b"}},
    {"spec": {"command": "true", "env_file": "e"}, "env_files": {"e": {"A": "b"}}},
    {"spec": {"command": "true", "inputs": {"a": "b"}}, "inputs": {"b": {"tree": "0" * 64, "file": "b"}}},
]
_ORIGIN = {"workdir": "/", "environment": {"A": "b"}}
_PROJECT = {"description": "d", "queue": "default", "shares": ["logs"], "add_members": ["spare"]}
_VARIABLES = [
    {"value": 1, "access": "peer_writable", "bounds": {"type": "integer", "min": 0, "max": 9}},
    {"text": "a", "bounds": {"type": "string", "choices": ["a"], "description": "d"}},
    {"value": {"a": ["b"]}, "access": "peer_readable"},
]
_QUEUE = {"description": "d", "ceiling.gpu": 4, "ceiling.memory": "9G", "max_time": "9d", "weight": 1}

BODIES = {
    **dict.fromkeys(["submit_job", "preview_job"], (*_JOBS, _JOBS[0] | _ORIGIN)),
    **dict.fromkeys(["check_job", "publish_template"], _JOBS),
    **dict.fromkeys(["create_project", "change_project", "join_project"], (_PROJECT,)),
    **dict.fromkeys(["set_variable", "write_variable"], _VARIABLES),
    **dict.fromkeys(["set_secret", "set_project_secret"], ({"value": "hidden"},)),
    **dict.fromkeys(["add_user", "change_user"], ({"organisation": "lab", "is_admin": False},)),
    **dict.fromkeys(["approve_job", "reject_job"], ({"note": "n"},)),
    "submit_batch": [{"jobs": _JOBS[:2], **_ORIGIN}],
    "clone_job": [{"resume": False}, _VARIED, {"resume": True}, {"reuse": ["a"]}],
    "upload_code": [ZIP],
    "upload_tree": [b'["a", "folder", 0, ""]\n["b", "link", 0, "a"]\n\n'],
    "find_missing_contents": [{"contents": ["0" * 64]}],
    "make_download": [{"path": "/api/v1/jobs/a/log"}],
    "change_jobs": [{"ids": ["a"], "force": True}],
    "extend_job": [{"timeout": "2d"}],
    "prioritise_job": [{"priority": 1}],
    "scale_service": [{"replicas": 2}],
    "share_job": [{"shares": ["logs"]}],
    "change_job_shares": [{"add": ["logs"], "remove": ["metrics"]}],
    "change_site": [{"domain": "north.example.org"}],
    "set_queue": [{"changes": _QUEUE}, {"source": "review: always", "filename": "queue.yaml"}],
    "set_organisation": [{"description": "d"}],
    "drain_node": [{"reason": "r"}],
    "sign_in": [{"user": "caller", "password": PASSWORD}],
    "change_password": [{"old": PASSWORD, "new": PASSWORD}],
    "finish_sso": [{"ticket": "t", "code": "c"}],
    "redeem_console_link": [{"code": "c"}],
    "create_token": [{"name": "n", "expires_in": 60, "user": "spare"}],
    "change_image": [{"image": "other"}],
    "set_up_site": [{"name": "north", "domain": "north.example.org", "listen": "127.0.0.1:7447"}],
    "rotate_certificates": [{}, {"certificate": "YQ==", "key": "YQ=="}, {"bundle": "YQ=="}],
    "invite_site": [{"site": "south", "lasts": 60}],
    "join_site": [{"invitation": "i"}],
}
