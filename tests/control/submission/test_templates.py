"""Job files that the server keeps by name."""

import shutil

import pytest

from tests.support.people import Person
from tests.support.site import finished, output

TEMPLATE = """
description: Greets
code: code
params: {times: 1}
param_types:
  who: {type: string, description: whom to greet}
  times: {type: integer, min: 1, max: 3}
command: echo $(cat word) ${{ params.who }} ${{ params.times }}
"""


@pytest.mark.slow
def test_versions_keep_their_code_and_params_are_checked(fresh):
    fresh.configure(local={"trusted_users": True})
    alice, bob = (Person(fresh, name, default="member") for name in ("alice", "bob"))
    (fresh.folder / "greet.yaml").write_text(TEMPLATE)
    (fresh.folder / "code").mkdir()
    for word, version in [("hello", 1), ("hello", 1), ("hi", 2)]:
        (fresh.folder / "code/word").write_text(word)
        assert f"version {version} " in alice.cli("templates", "publish", "greet", "greet.yaml").stderr
    assert "belongs to alice" in bob.cli("templates", "publish", "greet", "greet.yaml", exits=2).stderr
    shutil.rmtree(fresh.folder / "code")
    assert bob.cli("run", "template:greet", "--param", "who=007").stdout == "hi 007 1\n"
    job = bob.client.submit("template:greet@1", params={"who": "you", "times": 3})
    assert (finished(job)["labels"], job.name, output(job)) == (
        {"template": "greet@1"},
        "greet",
        "hello you 3\n",
    )
    assert "whom to greet" in bob.cli("templates", "show", "greet").stdout
    for arguments, message in [
        (["template:greet"], "has no value (whom to greet)"),
        (["template:greet", "-p", "who=a", "-p", "times=4"], "--param times: expected at most 3"),
        (["template:greet", "-p", "who=a", "-p", "times=1.5"], "expected a whole number"),
        (["template:greet", "-p", "who=a", "-p", "time=1"], "did you mean 'times'"),
        (["template:greet@3"], "its latest is 2"),
        (["template:great"], "did you mean 'greet'"),
    ]:
        assert message in bob.cli("run", *arguments, exits=2).stderr
    bob.cli("templates", "rm", "greet", exits=2)
    alice.cli("templates", "rm", "greet")
    assert (bob.json("templates"), output(job.clone().wait())) == ([], "hello you 3\n")
