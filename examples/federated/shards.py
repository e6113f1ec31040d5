"""Deals scikit-learn's handwritten digits out to the sites, as unevenly as hospitals see diseases."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits

TEST_SHARE = 0.25
STRAY_SHARE = 0.05
"""Of a digit's rows, what each site gets but the one that the digit belongs to."""


class Rows(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


def deal(sites: int, seed: int) -> tuple[list[Rows], Rows]:
    """Each site's shard, and the test set. Every row is in exactly one of them."""
    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype("<f4")
    shuffler, test = np.random.default_rng(seed), sites
    owners = np.empty(len(labels), int)
    for digit in range(10):
        rows = shuffler.permutation(np.flatnonzero(labels == digit))
        held_out, rest = np.split(rows, [round(TEST_SHARE * len(rows))])
        owners[held_out] = test
        owners[rest] = digit * sites // 10
        strays = round(STRAY_SHARE * len(rest))
        owners[rest[: strays * sites]] = np.repeat(range(sites), strays)
    *shards, test_set = (Rows(images[owners == each], labels[owners == each]) for each in range(sites + 1))
    return shards, test_set
