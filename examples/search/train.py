"""Trains by stochastic gradient descent, and reports the validation loss after each epoch."""

import argparse
import os
from pathlib import Path

import numpy as np
from model import forward, load_split, loss_and_accuracy

BATCH = 2

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--width", type=int, required=True)
parser.add_argument("--epochs", type=int, required=True)
options = parser.parse_args()

random = np.random.default_rng(0)
(images, labels), validation = load_split(options.data, "train"), load_split(options.data, "validation")
weights = {
    "w1": random.normal(0, (2 / 64) ** 0.5, (64, options.width)),
    "b1": np.zeros(options.width),
    "w2": random.normal(0, (1 / options.width) ** 0.5, (options.width, 10)),
    "b2": np.zeros(10),
}
for epoch in range(1, options.epochs + 1):
    for rows in np.array_split(random.permutation(len(labels)), len(labels) // BATCH):
        hidden, guesses = forward(weights, images[rows])
        error = (np.exp(guesses) - np.eye(10)[labels[rows]]) / len(rows)
        back = error @ weights["w2"].T * (hidden > 0)
        gradients = {
            "w1": images[rows].T @ back,
            "b1": back.sum(0),
            "w2": hidden.T @ error,
            "b2": error.sum(0),
        }
        for name, gradient in gradients.items():
            weights[name] -= options.lr * gradient
    loss, accuracy = loss_and_accuracy(weights, *validation)
    print(f"::metric step={epoch} validation_loss={loss:.5f} validation_accuracy={accuracy:.4f}")
np.savez(Path(os.environ["ROTA_OUTPUT_DIR"], "model"), **weights)
