"""Add transfer to a plain `eaSimple` run. The three lines that do it are marked.

The source run fits x^4 + x^3 + x^2 + x, and the target run fits that plus x^5.
"""

import operator
import random
from functools import partial
from statistics import median

import numpy as np
from deap import algorithms, base, creator, gp, tools

import deap_transfer as dt

X = np.linspace(-1, 1, 21)
SIZE = 200

pset = gp.PrimitiveSet("MAIN", 1)
pset.renameArguments(ARG0="x")
for function in (operator.add, operator.sub, operator.mul):
    pset.addPrimitive(function, 2)
pset.addEphemeralConstant("constant", partial(random.uniform, -1, 1))

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Error)


def error(individual, degree):
    wanted = sum(X**power for power in range(1, degree + 1))
    return (float(np.mean(np.abs(gp.compile(individual, pset)(X) - wanted))),)


toolbox = base.Toolbox()
toolbox.register("expr", gp.genHalfAndHalf, pset, 1, 3)
toolbox.register("individual", tools.initIterate, creator.Individual, toolbox.expr)
toolbox.register("population", tools.initRepeat, list, toolbox.individual)
toolbox.register("select", tools.selTournament, tournsize=4)
toolbox.register("mate", gp.cxOnePoint)
toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
for name in ("mate", "mutate"):
    toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 8))


def run(degree, generations, halloffame=None):
    """Return the least error of the last generation."""
    toolbox.register("evaluate", error, degree=degree)
    population = toolbox.population(n=SIZE)
    algorithms.eaSimple(
        population, toolbox, 0.8, 0.15, generations, halloffame=halloffame, verbose=False
    )
    return min(individual.fitness.values[0] for individual in population)


def main():
    random.seed(0)
    archive = dt.Archive(pset)  # 1. Make an archive.
    source = run(4, 20, halloffame=archive)  # 2. Let it record the source run.
    print(f"Source run: error {source:.3f} with {archive.best()[0]}")

    # Auto spends three generations' worth of evaluations, so the other runs get those too.
    print("Target error for equal effort, median of 5 runs")
    print(f"  from scratch:  {median(run(5, 6) for _ in range(5)):.3f}")
    toolbox.register(  # 3. Seed the next run from it.
        "population",
        dt.init_population,
        creator.Individual,
        dt.Auto(archive),
        pset,
        fallback=toolbox.expr,
        max_height=8,
        evaluate=partial(error, degree=5),
    )
    print(f"  with transfer: {median(run(5, 3) for _ in range(5)):.3f}")


if __name__ == "__main__":
    main()
