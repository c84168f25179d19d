"""A grid of `fit` commands, run on local devices or on Ray. Nothing here imports torch."""
