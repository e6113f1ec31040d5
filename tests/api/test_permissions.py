"""Every route, as every role."""

import pytest
from fastapi import APIRouter

import rota
from rota.api.dependencies import permissions_of
from rota.peering.identity import Invitation
from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import Site
from tests.support.sites import project_of

# The job is the author's. The outsider has every role, in another queue.
ROLES = {
    "author": "member",
    "member": "member",
    "viewer": "viewer",
    "reviewer": "reviewer",
    "manager": "admin",
}
USERS = {*ROLES, "outsider", "newcomer", "administrator"}
ANYONE = {*USERS, "stranger"}
ADMINISTRATORS = {"administrator"}
MANAGERS = {"manager", *ADMINISTRATORS}
IN_THE_QUEUE = {*ROLES, *ADMINISTRATORS}
MEMBERS = {"author", "member", *MANAGERS}

ALLOWED = {
    name: allowed
    for allowed, names in [
        (ANYONE, "is_alive is_ready show_sign_in_ways sign_in start_sso show_sso_code finish_sso"),
        (
            USERS,
            "list_jobs count_jobs list_reviews list_queues list_nodes show_usage show_status show_metrics",
        ),
        (USERS, "show_me change_password list_tokens create_token revoke_token sign_out"),
        (ANYONE, "redeem_console_link"),
        (USERS, "make_console_link make_download show_job_schema"),
        ({*MEMBERS, "outsider"}, "check_job"),
        (IN_THE_QUEUE, "download_log download_file"),
        (IN_THE_QUEUE, "read_log_window search_logs read_site_log_window search_site_logs"),
        (USERS, "list_secrets set_secret delete_secret list_templates show_template"),
        (
            {*MEMBERS, "outsider"},
            "upload_code upload_tree find_missing_contents publish_template remove_template",
        ),
        (MEMBERS, "submit_job submit_batch preview_job clone_job"),
        (IN_THE_QUEUE, "show_job summarise_job show_record explain_job read_logs list_files download_files"),
        (
            {"author", *MANAGERS},
            "cancel_job pause_job resume_job extend_job prioritise_job remove_job restore_job purge_job",
        ),
        (USERS, "select_jobs change_jobs"),
        (IN_THE_QUEUE, "read_timeline read_metrics"),
        ({"reviewer", *MANAGERS}, "approve_job reject_job"),
        (MANAGERS, "set_queue grant_role revoke_role"),
        (
            ADMINISTRATORS,
            "remove_queue drain_node undrain_node show_history examine_server show_image change_image",
        ),
        (ADMINISTRATORS, "list_users add_user change_user read_audit_log"),
        ({"author", *ADMINISTRATORS}, "find_port make_link"),
        (USERS, "show_site list_projects list_services"),
        ({"member", *ADMINISTRATORS}, "show_project"),
        (IN_THE_QUEUE, "show_review explain_site read_site_logs read_site_metrics download_site_outputs"),
        ({"author", *MANAGERS}, "share_job change_job_shares scale_service change_service proceed_with_job"),
        ({"reviewer", *MANAGERS}, "end_standing_approval"),
        (ADMINISTRATORS, "set_up_site change_site rotate_certificates invite_site read_record check_record"),
        (ADMINISTRATORS, "list_peers join_site revoke_site set_project_secret delete_project_secret"),
        (ADMINISTRATORS, "create_project change_project join_project leave_project remove_project"),
        (ADMINISTRATORS, "set_variable remove_variable"),
        ({"member", *ADMINISTRATORS}, "write_variable"),
        (IN_THE_QUEUE, "show_job_disk_usage"),
        (USERS, "show_disk_usage list_gpu_holdings show_usage_series list_project_jobs"),
        (IN_THE_QUEUE, "show_graph show_service compare_jobs"),
        (USERS, "list_metric_names show_activity list_standing_approvals"),
        (ADMINISTRATORS, "list_volumes list_organisations set_organisation remove_organisation"),
    ]
    for name in names.split()
}
# These routes may refuse an allowed caller too, with words that only come after the permission is checked.
PAST_THE_CHECK = {
    name: words
    for words, names in {
        "already": "add_user create_project join_site",
        "not deployed on Kubernetes": "show_image change_image",
        "is not in the outputs": "download_file",
        "no other site": "download_site_outputs explain_site read_site_logs read_site_metrics share_job "
        "change_job_shares read_site_log_window search_site_logs",
        "has no standing approval": "end_standing_approval",
        "covers its timeout": "extend_job",
        "has no task here yet": "find_port make_link",
        "has no identity provider": "start_sso finish_sso",
        "did not sign you in": "show_sso_code",
        "only dials out": "invite_site",
        "waits for a review": "pause_job",
        "waits for no site": "proceed_with_job",
        "cancel it first": "purge_job remove_job",
        "open job": "remove_queue",
        "there is no peer": "revoke_site",
        "there is no token": "revoke_token",
        "is not a service": "scale_service show_service change_service",
        "not a workflow": "show_graph",
        "has no name yet": "show_site change_site",
        "there is no template": "show_template",
        "is not another site": "write_variable",
    }.items()
    for name in names.split()
}
JOB = {"command": "true", "queue": "lab", "timeout": 60}
BODIES = {
    "submit_job": {"spec": JOB},
    "publish_template": {"spec": JOB},
    "preview_job": {"spec": JOB},
    "check_job": {"spec": JOB},
    "make_download": {"path": "/api/v1/jobs/any/log"},
    "submit_batch": {"jobs": [{"spec": JOB}]},
    "upload_tree": b"\n",
    "find_missing_contents": {"contents": []},
    "upload_code": b"PK\x05\x06" + bytes(18),
    "extend_job": {"timeout": 90},
    "prioritise_job": {"priority": 1},
    "sign_in": {"user": "spare", "password": "the spare's password"},
    "finish_sso": {"ticket": "", "code": ""},
    "change_password": {"old": "the usual password", "new": "the usual password"},
    "create_token": {"name": "more"},
    "set_secret": {"value": "hidden"},
    "change_image": {"image": "other"},
    "set_queue": {"changes": {"description": "ours"}},
    "add_user": {},
    "change_user": {},
    "set_up_site": {"name": "north"},
    "join_site": {
        "invitation": Invitation(site="north", address="127.0.0.1:1", key="0" * 64, secret="0" * 64).as_text()
    },
    **dict.fromkeys(("create_project", "change_project", "join_project"), {}),  # noqa: RUF024
    **dict.fromkeys(("set_variable", "write_variable", "set_project_secret"), {"value": "1"}),  # noqa: RUF024
    "scale_service": {"replicas": 1},
    "share_job": {"shares": []},
    "change_job_shares": {"add": ["logs"]},
    "change_site": {},
}
PATH_VALUES = {
    "queue": "lab",
    "action": "cancel",
    "member": "spare",
    "role": "viewer",
    "user": "spare",
    "name": "N",
    "node": "local",
    "area": "outputs",
    "id": "0",
    "project": "study",
    "site": "elsewhere",
    "digest": "0",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": MACHINE | {"trusted_users": True}})
    for queue in ("lab", "other"):
        set_queue(site, queue, review="always")
    call(site, "POST", "/users/spare", {"password": BODIES["sign_in"]["password"]})
    account = {"password": BODIES["change_password"]["old"]}
    site.people = {name: Person(site, name, account, lab=role) for name, role in ROLES.items()}
    site.people["outsider"] = Person(site, "outsider", account, other="admin")
    site.people["newcomer"] = Person(site, "newcomer", account)
    site.people["administrator"] = Person(site, "administrator", account | {"is_admin": True})
    yield site
    site.close()


def routes_of(site):
    paths = request(site, "GET", "/openapi.json", Authorization=None)[1]["paths"]
    return [
        (method.upper(), path, route) for path, methods in paths.items() for method, route in methods.items()
    ]


@pytest.mark.slow
def test_every_route_names_a_permission_and_is_walked(site):
    routes = [route for _, _, route in routes_of(site)]
    assert all(route["x-permissions"] for route in routes)
    assert {route["operationId"] for route in routes} == ALLOWED.keys()


def test_a_route_that_names_none_keeps_the_server_from_starting():
    router = APIRouter()
    router.get("/open", name="open")(lambda: None)
    with pytest.raises(TypeError, match="open names no permission"):
        permissions_of(router.routes[0])


@pytest.mark.slow
@pytest.mark.parametrize("who", sorted(ANYONE))
def test_each_role_gets_what_it_should_and_no_more(site, who):
    for method, path, route in routes_of(site):
        name, token = route["operationId"], site.people[who].token if who in USERS else "wrong"
        job = site.people["author"].submit(**JOB) if "{job}" in path or name == "compare_jobs" else None
        if name == "restore_job":
            job.remove(force=True)
        if name == "sign_out" and who in USERS:
            token = call(site, "POST", "/tokens", {"name": "brief", "user": who})["token"]
        if "{project}" in path and not project_of(site):
            call(site, "POST", "/projects/study", {"queue": "lab", "add_members": ["member"]})
        if name == "redeem_console_link":
            BODIES[name] = {"code": call(site, "POST", "/login/links")["url"].partition("=")[2]}
        target = path.format(job=job and job.id, **PATH_VALUES)
        target += "?path=absent" if name == "download_file" else ""
        target += f"?job={job.id}" if name == "compare_jobs" else ""
        target += "?text=any" if path.endswith("/matches") else ""
        target += "?name=absent" if "/bulk/" in path else ""
        status, answer = request(site, method, target, BODIES.get(name), Authorization=f"Bearer {token}")
        is_hidden = bool(job) and who not in IN_THE_QUEUE
        if who in ALLOWED[name]:
            assert status < 300 or (name in PAST_THE_CHECK and PAST_THE_CHECK[name] in str(answer)), (
                name,
                answer,
            )
        else:
            assert status == (401 if who == "stranger" else 404 if is_hidden else 403), (name, answer)


@pytest.mark.slow
def test_lists_and_names_reach_only_the_jobs_of_ones_queues(site):
    author, viewer, outsider = (site.people[name] for name in ("author", "viewer", "outsider"))
    ours, theirs = author.submit("true", name="twin"), outsider.submit("true", name="twin")
    assert [job["id"] for job in viewer.client.jobs(name="twin")["jobs"]] == [ours.id]
    assert outsider.client.counts(name="twin") == {"review": 1}
    assert (viewer.client.job("twin").id, outsider.client.job("twin").id) == (ours.id, theirs.id)
    with pytest.raises(rota.NotFound):
        outsider.client.job(ours.id[:8])
    assert {queue["name"] for queue in viewer.client.queues() if queue["members"]} == {"lab"}


def test_a_queues_administrator_cannot_raise_its_share(site):
    assert (
        "takes an administrator of the server"
        in site.people["manager"].cli("queues", "set", "lab", "guarantee.gpu=4", exits=2).stderr
    )


@pytest.mark.slow
def test_the_audit_log_has_what_was_done_and_what_was_refused(site):
    job = site.people["author"].submit("true")
    site.people["member"].cli("cancel", job.id, exits=2)
    site.people["manager"].cli("cancel", job.id)
    site.people["author"].client.set_secret("KEY", "never logged")
    entries = site.json("audit", "--limit", 4)[::-1]
    assert [(entry["user"], entry["action"], entry["target"], entry["allowed"]) for entry in entries] == [
        ("author", "job.submit", job.id, True),
        ("member", f"POST /api/v1/jobs/{job.id}/cancel", job.id, False),
        ("manager", "job.cancel", job.id, True),
        ("author", "secret.set", "KEY", True),
    ]
    whole = site.cli("audit", "--limit", 5000, "--since", "1h").stdout
    assert "user.add" in whole
    assert not any(
        hidden in whole for hidden in ("never logged", "usual password", site.people["author"].token)
    )
