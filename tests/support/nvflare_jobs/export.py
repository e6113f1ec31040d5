"""Exports jobs with NVFlare's own recipes: export.py FOLDER DATA SITE..."""

import sys

from ages import Ages
from nvflare.app_common.np.recipes.fedavg import NumpyFedAvgRecipe
from nvflare.recipe.fedstats import FedStatsRecipe

folder, data, *sites = sys.argv[1:]
FedStatsRecipe(
    "stats", "stats.json", sites, {"count": {}, "sum": {}, "mean": {}}, Ages(data), min_count=1
).export(folder)
for name in ("inside", "outside"):
    NumpyFedAvgRecipe(
        name=name,
        model=[0.0],
        min_clients=len(sites),
        num_rounds=3,
        train_script="client.py",
        train_args=data,
        launch_external_process=name == "outside",
    ).export(folder)
