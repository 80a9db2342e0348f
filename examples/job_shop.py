"""Transfer a dispatching rule for a dynamic job shop, after the shop's goal has changed.

Jobs arrive at random and visit some of the machines, each in its own order. A machine that falls
idle starts the waiting job to which the rule gives the lowest value. The source run minimises
tardiness. Then jobs get weights, which the old rule knows nothing about.
"""

import operator
import random
from functools import partial

import numpy as np
from deap import algorithms, base, creator, gp, tools
from numba import njit

import deap_transfer as dt

MACHINES, JOBS, MAX_HEIGHT = 5, 150, 8
# Processing time here and at the next machine, work and operations left, slack, time in this
# queue, work in the next queue, and the job's weight.
FEATURES = ["PT", "NPT", "WKR", "NOR", "SLACK", "WAIT", "WINQ", "W"]
FUNCTIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a / b if b else 1.0,
    "min": min,
    "max": max,
}
CODES = {name: code for code, name in enumerate([*FUNCTIONS, *FEATURES])}
FIRST_FEATURE, CONSTANT = len(FUNCTIONS), len(CODES)


@njit(inline="always")
def priority(codes, constants, features, stack):
    """Compute a tree that is given in reversed prefix order."""
    top = -1
    for index, code in enumerate(codes):
        if code >= FIRST_FEATURE:
            top += 1
            stack[top] = constants[index] if code == CONSTANT else features[code - FIRST_FEATURE]
        else:
            a, b = stack[top], stack[top - 1]
            top -= 1
            stack[top] = (a + b, a - b, a * b, a / b if b else 1.0, min(a, b), max(a, b))[code]
    return stack[0]


@njit(cache=True)
def simulate(codes, constants, arrivals, routes, times, due, weights):
    """Return the mean weighted tardiness of one stream of jobs. A time of 0 ends a route."""
    ready, step, free = arrivals.copy(), np.zeros(JOBS, np.int64), np.zeros(MACHINES)
    at, work, steps = routes[:, 0].copy(), times.sum(axis=1), (times > 0).sum(axis=1) * 1.0
    queued, stack, total = np.zeros(MACHINES + 1), np.empty(len(codes)), 0.0
    in_shop, present, arrived = np.zeros(JOBS, np.int64), 0, 0
    while present or arrived < JOBS:
        now, machine = np.inf, 0
        for job in in_shop[:present]:
            if max(ready[job], free[at[job]]) < now:
                now, machine = max(ready[job], free[at[job]]), at[job]
        if arrived < JOBS and arrivals[arrived] <= now:
            in_shop[present], present, arrived = arrived, present + 1, arrived + 1
            continue
        queued[:], waiting = 0, 0
        for job in in_shop[:present]:
            if ready[job] <= now:
                queued[at[job]] += times[job, step[job]]
                waiting += at[job] == machine
        chosen, lowest = -1, np.inf
        for place, job in enumerate(in_shop[:present]):
            if at[job] == machine and ready[job] <= now:
                pt, npt = times[job, step[job]], times[job, step[job] + 1]
                slack, winq = due[job] - now - work[job], queued[routes[job, step[job] + 1]]
                row = (pt, npt, work[job], steps[job], slack, now - ready[job], winq, weights[job])
                value = priority(codes, constants, row, stack) if waiting > 1 else 0.0
                if chosen < 0 or value < lowest:
                    chosen, lowest = place, value
        job = in_shop[chosen]
        ready[job] = free[machine] = now + times[job, step[job]]
        work[job] -= times[job, step[job]]
        step[job], steps[job], at[job] = step[job] + 1, steps[job] - 1, routes[job, step[job] + 1]
        if not steps[job]:
            total += weights[job] * max(0.0, ready[job] - due[job])
            present -= 1
            in_shop[chosen] = in_shop[present]
    return total / JOBS


class Shop:
    """Streams of jobs at a machine load, due after `allowance` times their own work."""

    def __init__(self, load, allowance, weighted=False, streams=2, seed=0):
        rng, self.streams = np.random.default_rng(seed), []
        for _ in range(streams):
            visits = np.arange(MACHINES + 1) < rng.integers(2, MACHINES + 1, (JOBS, 1))
            routes = np.array([[*rng.permutation(MACHINES), 0] for _ in range(JOBS)])
            times = rng.uniform(0.1, 1.9, visits.shape) * visits
            arrivals = rng.exponential(times.sum() / JOBS / MACHINES / load, JOBS).cumsum()
            due = arrivals + allowance * times.sum(axis=1)
            weights = rng.choice([1.0, 2.0, 8.0], JOBS) if weighted else np.ones(JOBS)
            self.streams.append((arrivals, np.where(visits, routes, MACHINES), times, due, weights))

    def tardiness(self, tree):
        symbols = [node.name if node.arity else node.value for node in reversed(tree)]
        codes = np.array([CODES.get(each, CONSTANT) for each in symbols])
        constants = np.array([0.0 if each in CODES else each for each in symbols])
        return (np.mean([simulate(codes, constants, *stream) for stream in self.streams]),)


def primitive_set(weighted):
    features = FEATURES if weighted else FEATURES[:-1]
    pset = gp.PrimitiveSet("RULE", len(features))
    pset.renameArguments(**{f"ARG{index}": name for index, name in enumerate(features)})
    for name, function in FUNCTIONS.items():
        pset.addPrimitive(function, 2, name=name)
    pset.addEphemeralConstant("constant", partial(random.uniform, 0, 2))
    return pset


def evolve(pset, shop, generations, method=None, **options):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", shop.tardiness)
    toolbox.register("select", tools.selTournament, tournsize=4)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), MAX_HEIGHT))
    population = dt.init_population(
        creator.Rule, method, pset, 100, max_height=MAX_HEIGHT, evaluate=shop.tardiness, **options
    )
    archive = dt.Archive(pset, halloffame=tools.HallOfFame(1))
    algorithms.eaSimple(population, toolbox, 0.8, 0.15, generations, None, archive, verbose=False)
    return archive


def main():
    creator.create("Tardiness", base.Fitness, weights=(-1.0,))
    creator.create("Rule", gp.PrimitiveTree, fitness=creator.Tardiness)
    random.seed(0)
    source = evolve(primitive_set(False), Shop(0.9, 2, streams=4), 15)

    pset, shop = primitive_set(True), Shop(0.9, 2, weighted=True, streams=4, seed=1)
    # Auto spends 300 evaluations, so the run without it gets four more generations.
    runs = {
        "the old rule": source,
        "from scratch": evolve(pset, shop, 9),
        "with Auto": evolve(pset, shop, 5, dt.Auto(source), on_report=print),
    }
    test = Shop(0.9, 2, weighted=True, streams=50, seed=2)
    print("\nMean weighted tardiness on unseen jobs, in one run each")
    for name, archive in runs.items():
        print(f"  {name:14}{test.tardiness(archive.halloffame[0])[0]:.2f}")


if __name__ == "__main__":
    main()
