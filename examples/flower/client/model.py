"""Softmax regression. The weights have a column for each digit, and a row for each pixel and the bias."""

import numpy as np

SHAPE = (64 + 1, 10)
RATE, BATCH = 0.5, 32


def train(weights: np.ndarray, images: np.ndarray, labels: np.ndarray, epochs: int, seed: int) -> np.ndarray:
    weights, shuffler = weights.copy(), np.random.default_rng(seed)
    for _ in range(epochs):
        for batch in np.array_split(shuffler.permutation(len(labels)), max(1, len(labels) // BATCH)):
            errors = predict(weights, images[batch])
            errors[np.arange(len(batch)), labels[batch]] -= 1
            weights[:-1] -= RATE * images[batch].T @ errors / len(batch)
            weights[-1] -= RATE * errors.mean(axis=0)
    return weights


def predict(weights: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Each digit's probability, for each image."""
    scores = images @ weights[:-1] + weights[-1]
    odds: np.ndarray = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
