"""Letters that wait to be sent, or to be applied."""

import time
from contextlib import closing

from rota.lifecycle.federated_model import CoordinatorOrder
from rota.store.backups.copy import replace_tables
from rota.store.db.sqlite import Sqlite
from rota.store.federation import audit_chain, deferred, former_members, outbox, projects, repeats


def test_a_letter_is_replaced_unless_a_later_one_rests_on_it(database):
    sent = ["membership/p", "membership/p", "offer/j", "membership/p", "order/j", "order/j", "membership/p"]
    with database.write() as connection:
        for number, topic in enumerate(sent):
            outbox.post(connection, {("east", topic): CoordinatorOrder(round=number)})
        waiting = outbox.waiting(connection, "east", 0, 10)
    assert [CoordinatorOrder.model_validate_json(row.body).round for row in waiting] == [1, 2, 5, 6]


def test_early_letters_keep_their_order_and_go_with_their_sender(database):
    ours, other = deferred.DeferredQueue("east", "p"), deferred.DeferredQueue("west", "p")
    with database.write() as connection:
        for queue, body in ((ours, "1"), (other, "2"), (ours, "3")):
            deferred.add(connection, queue, "write/p/lr", body)
        deferred.remove(connection, ours, deferred.first(connection, ours).number)
        deferred.drop(connection, "west")
        assert (deferred.topics(connection, "east"), deferred.queues(connection)) == (
            {ours: {"write/p/lr"}},
            [ours],
        )
        assert (deferred.first(connection, ours).body, deferred.amount(connection, "east")) == ("3", (1, 1))


def test_an_answer_counts_only_for_what_was_asked_in_this_project(database):
    with database.write() as connection:
        projects.save(connection, projects.Project("p", "east"))
        first, second = (deferred.record_sync_request(connection, "p") for _ in range(2))
        for number in (first, second + 1, first - 1):
            deferred.record_sync_reply(connection, "p", number)
        assert (deferred.last_requested(connection, "p"), deferred.last_answered(connection, "p")) == (
            second,
            first,
        )
        projects.remove(connection, "p")
        assert deferred.last_requested(connection, "p") == 0


def test_a_copy_has_early_letters_questions_and_a_bounded_list_of_former_sites(database, tmp_path):
    queue = deferred.DeferredQueue("west", "p")
    with database.write() as connection:
        projects.save(connection, projects.Project("p", "east"))
        deferred.add(connection, queue, "write/p/lr", "1")
        asked = deferred.record_sync_request(connection, "p")
        for start in (0, 300, 600):
            former_members.add(connection, "p", [f"s{number}" for number in range(start, start + 600)])
    with closing(Sqlite(tmp_path / "copy.db")) as copy:
        copy.migrate()
        with database.read() as source, copy.write() as target:
            replace_tables(source, target)
            assert (deferred.first(target, queue).body, deferred.last_requested(target, "p")) == ("1", asked)
            assert len(former_members.sites(target, "p")) == 1000


def test_strangers_share_an_allowance_in_the_record_however_many_addresses_they_have(database):
    with database.write() as connection:
        for number in range(150):
            name = repeats.name_for(connection, f"10.0.0.{number}")
            repeats.add(connection, audit_chain.Entry("refused", name, "link", "unknown: \0"), "unknown")
        assert len(audit_chain.page(connection, {}, None, 1000)) == 50 + 20 + 2
        assert repeats.renew_expired(connection, time.time()) == []
        (last,) = repeats.renew_expired(connection, time.time() + repeats.DAY)
        assert (last.peer, "(80 like this" in last.detail) == ("strangers", True)
        assert (repeats.name_for(connection, "10.0.1.1"), audit_chain.first_break(connection)) == (
            "10.0.1.1",
            (73, None),
        )
