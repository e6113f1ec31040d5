"""Letters that wait to be sent, or to be applied."""

from rota.lifecycle.federated.model import Order
from rota.store import early, letters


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
        assert (early.piles(connection), early.first(connection, ours)[1:]) == ([ours], ("write/p/lr", "3"))
