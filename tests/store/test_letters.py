"""Letters that wait to be sent, or to be applied."""

import time
from contextlib import closing

from rota.lifecycle.federated.model import Order
from rota.store import early, former, letters, projects, record, repeats
from rota.store.copying import replace_tables
from rota.store.sqlite import Sqlite


def test_a_letter_is_replaced_unless_a_later_one_rests_on_it(database):
    sent = ["membership/p", "membership/p", "offer/j", "membership/p", "order/j", "order/j", "membership/p"]
    with database.write() as connection:
        for number, topic in enumerate(sent):
            letters.post(connection, {("east", topic): Order(round=number)})
        waiting = letters.waiting(connection, "east", 0, 10)
    assert [Order.model_validate_json(row.body).round for row in waiting] == [1, 2, 5, 6]


def test_early_letters_keep_their_order_and_go_with_their_sender(database):
    ours, other = early.Pile("east", "p"), early.Pile("west", "p")
    with database.write() as connection:
        for pile, body in ((ours, "1"), (other, "2"), (ours, "3")):
            early.add(connection, pile, "write/p/lr", body)
        early.remove(connection, ours, early.first(connection, ours).number)
        early.drop(connection, "west")
        assert (early.topics(connection, "east"), early.piles(connection)) == ({ours: {"write/p/lr"}}, [ours])
        assert (early.first(connection, ours).body, early.amount(connection, "east")) == ("3", (1, 1))


def test_an_answer_counts_only_for_what_was_asked_in_this_project(database):
    with database.write() as connection:
        projects.save(connection, projects.Project("p", "east"))
        first, second = (early.note_question(connection, "p") for _ in range(2))
        for number in (first, second + 1, first - 1):
            early.note_answer(connection, "p", number)
        assert (early.asked(connection, "p"), early.answered(connection, "p")) == (second, first)
        projects.remove(connection, "p")
        assert early.asked(connection, "p") == 0


def test_a_copy_has_early_letters_questions_and_a_bounded_list_of_former_sites(database, tmp_path):
    pile = early.Pile("west", "p")
    with database.write() as connection:
        projects.save(connection, projects.Project("p", "east"))
        early.add(connection, pile, "write/p/lr", "1")
        asked = early.note_question(connection, "p")
        for start in (0, 300, 600):
            former.add(connection, "p", [f"s{number}" for number in range(start, start + 600)])
    with closing(Sqlite(tmp_path / "copy.db")) as copy:
        copy.migrate()
        with database.read() as source, copy.write() as target:
            replace_tables(source, target)
            assert (early.first(target, pile).body, early.asked(target, "p")) == ("1", asked)
            assert len(former.sites(target, "p")) == 1000


def test_strangers_share_an_allowance_in_the_record_however_many_addresses_they_have(database):
    with database.write() as connection:
        for number in range(150):
            name = repeats.name_for(connection, f"10.0.0.{number}")
            repeats.add(connection, record.Entry("refused", name, "link", "unknown: \0"), "unknown")
        assert len(record.page(connection, {}, None, 1000)) == 50 + 20 + 2
        assert repeats.end_the_day(connection, time.time()) == []
        (last,) = repeats.end_the_day(connection, time.time() + repeats.DAY)
        assert (last.peer, "(80 like this" in last.detail) == ("strangers", True)
        assert (repeats.name_for(connection, "10.0.1.1"), record.first_break(connection)) == (
            "10.0.1.1",
            (73, None),
        )
