"""The recommended way to retrain: on a budget, with no evaluation spent twice on one behaviour."""

from deap_transfer.search.retraining.loop import retrain

__all__ = ["retrain"]
