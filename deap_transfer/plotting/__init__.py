"""Plots. Each is ``plot_*(thing, ax=None)`` and returns the Matplotlib axes."""
