import gc

# Imports take most of a command's time and leave no garbage, so collect it rarely.
gc.set_threshold(50_000)
