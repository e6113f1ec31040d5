"""Fits y = 2a - 3b + 1 to rows that only this client has."""

import numpy as np
import nvflare.client as flare

flare.init()
random = np.random.default_rng(list(flare.get_site_name().encode()))
rows = np.column_stack([random.normal(size=(200, 2)), np.ones(200)])
targets = rows @ [2, -3, 1] + random.normal(scale=0.1, size=200)

while flare.is_running():
    weights = flare.receive().params["weights"]
    loss = np.mean((rows @ weights - targets) ** 2)
    for _ in range(10):
        weights = weights - 0.1 * rows.T @ (rows @ weights - targets) / len(rows)
    flare.send(flare.FLModel(params={"weights": weights}, metrics={"loss": float(loss)}))
