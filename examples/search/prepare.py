"""Splits scikit-learn's handwritten digits into training, validation and test sets."""

import os
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

images, labels = load_digits(return_X_y=True)
order = np.random.default_rng(0).permutation(len(labels))
for name, rows in zip(("train", "validation", "test"), np.split(order, [1077, 1437]), strict=True):
    np.savez(Path(os.environ["ROTA_OUTPUT_DIR"], name), images=images[rows] / 16, labels=labels[rows])
print(f"::value rows={len(labels)}")
