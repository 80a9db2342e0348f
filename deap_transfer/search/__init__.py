"""Evolving trees for a `Problem`: the generational loop, `train` and `retrain`."""
