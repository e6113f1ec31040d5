"""Adds one to the model. In each round it first runs the file of its site's name, if the folder has one."""

import sys
from pathlib import Path

import nvflare.client as flare

flare.init()
while flare.is_running():
    model = flare.receive()
    print(f"round {model.current_round}", flush=True)
    if (extra := Path(sys.argv[1], flare.get_site_name())).exists():
        exec(extra.read_text())
    params = {name: weights + 1 for name, weights in model.params.items()}
    flare.send(flare.FLModel(params=params, metrics={"accuracy": 1}, meta={"NUM_STEPS_CURRENT_ROUND": 1}))
