"""Masking and `::value` lines, wherever the writes happen to split."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.backends.output import Masker, ValueScanner
from rota.lifecycle.causes import diagnose
from rota.lifecycle.facts import Ended
from rota.lifecycle.model import RunKey


@given(
    st.lists(st.text("ab", min_size=4, max_size=6), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=8)),
)
def test_a_secret_is_masked_however_it_is_split(secrets, writes):
    def masked(pieces):
        masker = Masker(secrets)
        return b"".join(masker.feed(piece.encode()) for piece in pieces) + masker.finish()

    assert masked(writes) == masked(["".join(writes)])
    assert not any(secret.encode() in masked(writes) for secret in secrets)


@given(st.integers(0, 60))
def test_values_are_found_however_they_are_split(at):
    data = b'bar 50%\r::value a=1 b="x y=z"\r\nsay ::value no=1\n::value c=two words'
    scanner = ValueScanner()
    found = scanner.feed(data[:at]) | scanner.feed(data[at:]) | scanner.finish()
    assert found == {"a": "1", "b": '"x y=z"', "c": "two words"}


@pytest.mark.parametrize(("later_lines", "cause"), [(0, "cuda_out_of_memory"), (30, None)])
def test_an_error_that_was_survived_is_not_the_cause(later_lines, cause):
    tail = b"CUDA out of memory\n" + b"step\n" * later_lines
    assert diagnose(Ended(RunKey("j", 1, "main", 0, 0), 0, exit_code=1, tail=tail))["cause"] == cause
