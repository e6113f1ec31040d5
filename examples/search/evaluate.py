"""Tests the best model on digits that the search has never seen."""

import sys
from pathlib import Path

import numpy as np
from model import load_split, loss_and_accuracy

data, trained = map(Path, sys.argv[1:])
_, accuracy = loss_and_accuracy(dict(np.load(trained / "model.npz")), *load_split(data, "test"))
print(f"::value test_accuracy={accuracy:.4f}")
