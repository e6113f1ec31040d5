"""The `rota` command."""

import gc

# Imports are most of a command's time, and leave no garbage to look for.
gc.set_threshold(50_000)
