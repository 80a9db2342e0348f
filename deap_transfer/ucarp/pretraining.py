"""The library of routing policies that comes with the package, and how it is made."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from deap_transfer.archive import Library
from deap_transfer.search.multitask import train_many
from deap_transfer.search.problem import Problem
from deap_transfer.ucarp.model.practice import practice_network
from deap_transfer.ucarp.policies.dimensions import unit_free_set
from deap_transfer.ucarp.training import problem

FILE = Path(__file__).with_name("library.json.gz")
NETWORKS, BUDGET = 192, 30_000
_SIZE, _RANKING_SAMPLES = 1_200, 6


def library() -> Library:
    """Return routing policies that were evolved on generated networks, as a source for `retrain`.

    They add and compare only like quantities, so they decide alike in any units of cost and of
    demand. Each call returns a new `Library`, to which you may add runs of your own.
    """
    return Library.load(FILE)


def build_library(
    networks: int = NETWORKS,
    budget: int = BUDGET,
    seed: int = 0,
    threads: int | None = None,
    on_run: Callable[[str], object] | None = None,
) -> Library:
    """Train on generated networks, and rank the trees on others, which none of them has seen."""
    pset = unit_free_set()

    def problems(numbers: range) -> dict[str, Problem]:
        generated = (practice_network(number, seed) for number in numbers)
        return {each.name: problem(each, pset=pset, threads=threads) for each in generated}

    seen, unseen = problems(range(networks)), problems(range(networks, networks * 5 // 3 + 1))
    built = train_many(seen, budget=budget, seed=seed, size=_SIZE, on_run=on_run).library
    built.rank(list(unseen.values()), samples=_RANKING_SAMPLES, seed=seed)
    return built
