"""Fits y = 2a - 3b + 1 to rows that only this client has."""

import numpy as np
from nvflare.apis.executor import Executor
from nvflare.app_common.abstract.fl_model import FLModel
from nvflare.app_common.utils.fl_model_utils import FLModelUtils


class Trainer(Executor):
    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps

    def execute(self, task_name, shareable, fl_ctx, abort_signal):
        random = np.random.default_rng(list(fl_ctx.get_identity_name().encode()))
        rows = np.column_stack([random.normal(size=(200, 2)), np.ones(200)])
        targets = rows @ [2, -3, 1] + random.normal(scale=0.1, size=200)

        weights = FLModelUtils.from_shareable(shareable).params["weights"]
        loss = np.mean((rows @ weights - targets) ** 2)
        for _ in range(self.steps):
            weights = weights - 0.1 * rows.T @ (rows @ weights - targets) / len(rows)
        return FLModelUtils.to_shareable(FLModel(params={"weights": weights}, metrics={"loss": float(loss)}))
