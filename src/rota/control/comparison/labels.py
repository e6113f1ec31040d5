"""Labels jobs so that no two read alike, even if they all have one name."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from rota.lifecycle.model import Job
from rota.spec.secret_names import names_a_secret
from rota.text import shorten
from rota.wire.comparison import ComparedRow

_MAX_PARTS, _MAX_CHARS = 3, 28


def labels_of(
    jobs: Sequence[Job],
    params: Sequence[ComparedRow],
    commands: Sequence[ComparedRow],
    others: Sequence[ComparedRow],
) -> list[str]:
    """Adds to the names the fewest values that tell the jobs apart, and then the id where those do not.

    The params are tried first, then the commands' words, and then the other rows.
    """
    labels, parts_left = [job.name for job in jobs], _MAX_PARTS
    for rows, parts_of in ((params, _assignments), (commands, _own_words), (others, _assignments)):
        candidates = [parts_of(row) for row in rows if row["differs"] and not names_a_secret(row["name"])]
        while parts_left:
            longer = (
                [f"{a} {b}".rstrip() for a, b in zip(labels, parts, strict=True)] for parts in candidates
            )
            best = max(longer, key=lambda each: len(set(each)), default=labels)
            if len(set(best)) <= len(set(labels)):
                break
            labels, parts_left = best, parts_left - 1
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else f"{label} ({job.id})"
        for label, job in zip(labels, jobs, strict=True)
    ]


def _assignments(row: ComparedRow) -> list[str]:
    shortened = iter(_shortened([text for text in row["texts"] if text is not None]))
    return ["" if text is None else f"{row['name']}={next(shortened)}" for text in row["texts"]]


def _own_words(command: ComparedRow) -> list[str]:
    """Returns the words of each command that not all of them have."""
    words = [(text or "").split() for text in command["texts"]]
    common = set(words[0]).intersection(*words)
    return _shortened(
        [
            " ".join(
                word for word in each if word not in common and not names_a_secret(word.partition("=")[0])
            )
            for each in words
        ]
    )


def _shortened(texts: Sequence[str]) -> list[str]:
    """Long texts lose the folders or words that they all start with, and then their middle."""
    texts = [" ".join(text.split()) for text in texts]
    if max(map(len, texts)) > _MAX_CHARS:
        shared = sum(1 for _ in takewhile(lambda each: len(set(each)) == 1, zip(*texts, strict=False)))
        if start := max(texts[0].rfind(mark, 0, shared) for mark in "/ _-") + 1:
            texts = [f"…{text[start:]}" for text in texts]
    return [shorten(text, _MAX_CHARS, tail=_MAX_CHARS // 2 - 1) for text in texts]
