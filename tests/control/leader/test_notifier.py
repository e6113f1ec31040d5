"""Webhooks, chat and mail, to servers on loopback."""

import socket
from contextlib import ExitStack
from socketserver import StreamRequestHandler

import pytest

import rota
from tests.support import needs
from tests.support.flows import small
from tests.support.hooks import Hook, serving
from tests.support.people import set_queue
from tests.support.waiting import eventually


class Mailbox(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.got.append(b"".join(iter(self.rfile.readline, b".\r\n")).decode())
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


def test_a_webhook_hears_of_what_it_asked_for(fresh):
    with serving(Hook) as hook:
        fresh.configure(destinations={"hook": f"http://{hook.address}/secret"})
        set_queue(fresh, "lab", review="always")
        fresh.run("true", notify={"to": "hook", "on": ["failure", "review"]})
        fresh.run("false", "failed", name="bad", notify={"to": "hook", "on": ["failure", "end"]})
        fresh.run(name="flow", jobs=small(a="true", b="true"), notify="hook")
        fresh.submit(name="held", jobs=small(a="true"), queue="lab", notify={"to": "hook", "on": "review"})
        eventually(lambda: len(hook.got) == 3)
        assert [(each["job"]["name"], each["event"]) for each in hook.got] == [
            ("bad", "failure"),
            ("flow", "end"),
            ("held", "review"),
        ]
        fresh.submit("true", queue="lab", notify={"to": "hook", "on": "review"})
        eventually(lambda: len(hook.got) == 4)
        assert ") waits for a review: the queue lab reviews every job\n" in hook.got[-1]["text"]
        with pytest.raises(rota.InvalidInput, match="no destination other"):
            fresh.submit("true", notify="other")


@pytest.mark.slow
def test_one_that_was_not_delivered_is_sent_after_a_restart(fresh):
    with serving(Hook) as hook:
        fresh.configure(destinations={"hook": f"http://{hook.address}/"})
        hook.is_up = False
        job = fresh.run("true", notify="hook")
        eventually(lambda: hook.refused)
        fresh.kill_server()
        hook.is_up = True
        eventually(lambda: job.info()["events"][-1]["message"] == "hook was notified")
        assert [each["job"]["id"] for each in hook.got] == [job.id]


@pytest.mark.slow
def test_chat_and_mail_get_a_jobs_name_as_text(fresh):
    needs.module("apprise")
    with serving(Hook) as chat, serving(Mailbox) as mail:
        mail_url = f"mailto://{mail.address}?from=rota@example.org&to=team@example.org"
        fresh.configure(destinations={"chat": f"mmost://{chat.address}/token", "mail": mail_url})
        job = fresh.run("true", name="@channel <b>", notify=["chat", "mail"])
        eventually(lambda: chat.got and mail.got)
        assert (job.id in chat.got[0]["text"], "@channel" in chat.got[0]["text"]) == (True, False)
        assert "To: team@example.org" in mail.got[0]


@pytest.mark.slow
def test_a_reused_job_is_not_told_of_again(fresh):
    with serving(Hook) as hook:
        fresh.configure(destinations={"hook": f"http://{hook.address}/"})
        flow = fresh.run(name="flow", jobs={"a": {"command": "true", "notify": "hook"}}, notify="hook")
        flow.fork(reuse="a")
        eventually(lambda: len(hook.got) >= 3)
        assert sorted(each["job"]["name"] for each in hook.got) == ["a", "flow", "flow"]


@pytest.mark.slow
def test_a_destination_that_never_answers_delays_no_other(fresh):
    with serving(Hook) as hook, socket.create_server(("127.0.0.1", 0)) as dead:
        silent = f"http://127.0.0.1:{dead.getsockname()[1]}/"
        fresh.configure(destinations={"dead": silent, "hook": f"http://{hook.address}/"})
        jobs = [fresh.run("true", notify=["dead", "hook"]) for _ in range(3)]
        eventually(lambda: len(hook.got) == len(jobs))
        # One thread for both would have had to give up on each job's first notification.
        dead.setblocking(False)
        with ExitStack() as calls, pytest.raises(BlockingIOError):
            [calls.enter_context(dead.accept()[0]) for _ in jobs]
