"""Logs are bytes, whole, live and afterwards."""

import pytest

import rota
from tests.support.people import call
from tests.support.site import finished, output, printed
from tests.support.waiting import eventually

NUMBERS = "".join(f"{number}\n" for number in range(1, 5001))


def raw(job, **query):
    return b"".join(chunk.data for chunk in job.logs(**query))


def test_split_characters_and_binary_survive(site):
    gate = site.gate()
    job = site.submit(rf"printf 'a\342\202'; {gate.wait}; printf '\254\377\376\000END'")
    follower = site.start_cli("logs", "-f", job.id)
    assert follower.stdout.read(1) == b"a"
    gate.open()
    assert follower.communicate()[0].decode() == "€��\0END\n"
    assert site.cli("logs", "--raw", job.id).raw == b"a\xe2\x82\xac\xff\xfe\x00END"


def test_a_progress_bar_shows_while_it_runs(site):
    job = site.submit(r"printf '\r10%%\r20%%'; sleep 600")
    assert printed(job, "20%") == "\r10%\r20%"


def test_both_streams_keep_their_order_and_line_endings(site):
    assert raw(site.run(r"echo 1; echo 2 >&2; printf '3\r\n\n'; echo 4 >&2")) == b"1\n2\n3\r\n\n4\n"


def test_tail_and_pages(site):
    job = site.run("seq 5000")
    assert output(job, tail=2) == "4999\n5000\n"
    assert output(job, tail=0) == ""
    first = next(job.log_pages(limit=1000))
    assert first.more
    rest = [chunk for page in job.log_pages(cursor=first.cursor, limit=1000) for chunk in page.chunks]
    assert b"".join(chunk.data for chunk in first.chunks + rest).decode() == NUMBERS


def test_several_tasks_lines_are_shown_in_the_order_of_time(site):
    first, second = site.gate(), site.gate()
    commands = {"a": f"echo one; {second.wait}; sleep 0.1; echo three", "b": f"{first.wait}; echo two"}
    job = site.submit(roles={name: {"command": command} for name, command in commands.items()})
    printed(job, "one")
    first.open()
    printed(job, "two")
    second.open()
    finished(job)
    lines = call(site, "GET", f"/jobs/{job.id}/logs/window")["lines"]
    assert [line["text"] for line in lines] == ["one", "two", "three"]


def test_a_follower_sees_every_attempt(site):
    job = site.submit('echo "try $ROTA_ATTEMPT"; [ $ROTA_ATTEMPT = 2 ]', retries=1, backoff=0.05)
    assert [(chunk.attempt, chunk.data) for chunk in job.logs(follow=True)] == [
        (1, b"try 1\n"),
        (2, b"try 2\n"),
    ]


def test_a_long_line_is_whole(site):
    assert raw(site.run("head -c 3000000 /dev/zero | tr '\\0' x")) == b"x" * 3_000_000


def test_an_unknown_task_or_attempt_is_named(site):
    job = site.run("true")
    with pytest.raises(rota.NotFound, match="did you mean 'main-0'"):
        output(job, task="main-1")
    with pytest.raises(rota.NotFound, match="has had 1 attempt"):
        output(job, attempt=2)


def test_values_and_results_are_recorded(site):
    job = site.submit(
        "echo '::value rows=1797 score=0.950'; echo 'INFO ::value a=1'; printf '::value note=two words'",
        results="s3://bucket/${{ job.id }}",
    )
    info = finished(job)
    assert info["values"] == {"rows": 1797, "score": 0.95, "a": 1, "note": "two words"}
    assert info["results"] == f"s3://bucket/{job.id}"


def test_a_killed_server_loses_no_line_and_no_exit_code(site):
    gate = site.gate()
    done = site.shared / f"done-{id(gate)}"
    job = site.submit(f"seq 2500; {gate.wait}; seq 2501 5000; echo '::value n=1' >&2; touch {done}; exit 3")
    printed(job, "2500\n")
    site.kill_server()
    gate.open()
    eventually(done.exists)
    info = finished(job, "failed")
    assert (info["attempt"], info["exit_code"], info["values"]) == (1, 3, {"n": 1})
    assert output(job) == NUMBERS + "::value n=1\n"
