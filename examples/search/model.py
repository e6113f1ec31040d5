"""A network with one hidden layer."""

from pathlib import Path

import numpy as np

Weights = dict[str, np.ndarray]


def load_split(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(folder / f"{name}.npz") as split:
        return split["images"], split["labels"]


def forward(weights: Weights, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden layer, and the log of each digit's probability."""
    hidden = np.maximum(images @ weights["w1"] + weights["b1"], 0)
    scores = hidden @ weights["w2"] + weights["b2"]
    scores -= scores.max(1, keepdims=True)
    return hidden, scores - np.log(np.exp(scores).sum(1, keepdims=True))


def loss_and_accuracy(weights: Weights, images: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    _, guesses = forward(weights, images)
    return -guesses[np.arange(len(labels)), labels].mean(), (guesses.argmax(1) == labels).mean()
