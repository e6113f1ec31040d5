"""Masking and `::value` lines, wherever the writes happen to split."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.backends.log_filter import ValueScanner
from rota.backends.masking import Masker
from rota.lifecycle.causes import diagnose
from rota.lifecycle.facts import Ended
from rota.lifecycle.model import RunKey


def masked(secrets, writes):
    masker = Masker(secrets)
    return b"".join(masker.feed(piece.encode()) for piece in writes) + masker.finish()


@given(
    st.lists(st.text("ab", min_size=4, max_size=6), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=8)),
)
def test_a_secret_is_masked_however_it_is_split(secrets, writes):
    assert masked(secrets, writes) == masked(secrets, ["".join(writes)])
    assert not any(secret.encode() in masked(secrets, writes) for secret in secrets)


@given(st.integers(0, 70), st.integers(0, 3))
def test_a_short_number_is_masked_by_itself_and_not_within_a_longer_one(at, length):
    text = "pin 1234, x1234. loss=0.1234 n=51234 n=12345 t=1234.5 1234"
    writes = text[:at], text[at : at + length], text[at + length :]
    assert masked(["1234"], writes) == b"pin ***, x***. loss=0.1234 n=51234 n=12345 t=1234.5 ***"


@given(st.integers(0, 250))
def test_values_are_found_however_they_are_split(at):
    data = (
        b'bar 50%::value a=1 b="x y=z"\r\n+ echo ::value no=1\n  print("::value no=2")\n'
        b"[12:00] INFO ::value e=out/best.pt       train.py:12\n"
        b'{"message": "::value d=\\"4\\"", "level": "info"}\n[rank0] \x1b[32m::value c=two words\x1b[0m'
    )
    scanner = ValueScanner()
    found = scanner.feed(data[:at]) | scanner.feed(data[at:]) | scanner.finish()
    assert found == {"a": "1", "b": '"x y=z"', "c": "two words", "d": '"4"', "e": "out/best.pt"}


@pytest.mark.parametrize(("later_lines", "cause"), [(0, "cuda_out_of_memory"), (30, None)])
def test_an_error_that_was_survived_is_not_the_cause(later_lines, cause):
    tail = b"CUDA out of memory\n" + b"step\n" * later_lines
    assert diagnose(Ended(RunKey("j", 1, "main", 0, 0), 0, exit_code=1, tail=tail))["cause"] == cause
