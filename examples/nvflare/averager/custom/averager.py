"""Federated averaging of a linear model's weights."""

from pathlib import Path

import numpy as np
from nvflare.app_common.abstract.fl_model import FLModel
from nvflare.app_common.workflows.model_controller import ModelController


class Averager(ModelController):
    def __init__(self, rounds: int) -> None:
        super().__init__(persistor_id="")
        self.rounds = rounds

    def run(self) -> None:
        weights = np.zeros(3)
        for number in range(self.rounds):
            model = FLModel(params={"weights": weights}, current_round=number, total_rounds=self.rounds)
            replies = self.send_model_and_wait(targets=self.sample_clients(), data=model)
            if not replies:
                raise RuntimeError("no client sent weights")
            weights = np.mean([reply.params["weights"] for reply in replies], axis=0)
            loss = np.mean([reply.metrics["loss"] for reply in replies])
            print(f"::metric step={number} loss={loss:.6f} clients={len(replies)}")
        np.save(Path(self.get_run_dir(), "weights.npy"), weights)
