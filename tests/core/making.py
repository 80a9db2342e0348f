"""Small primitive sets and populations for the tests."""

import operator
import random
from functools import partial

from deap import base, gp

import deap_transfer as dt


def individual_class(*weights, of=gp.PrimitiveTree):
    """Like `creator.create`, but with no global registry to clash in."""
    fitness = type("Fitness", (base.Fitness,), {"weights": weights})

    class Individual(of):
        def __init__(self, content):
            super().__init__(content)
            self.fitness = fitness()

    return Individual


Minimised = individual_class(-1.0)


def div(a, b):
    return a / b if b else 1.0


def unit():
    return random.uniform(-1, 1)


FUNCTIONS = {
    "add": (operator.add, 2),
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "div": (div, 2),
    "max": (max, 2),
    "neg": (operator.neg, 1),
}


def arithmetic(functions="add sub mul div max neg", arguments="x y", ephemeral=unit, name="MAIN"):
    pset = gp.PrimitiveSet(name, len(arguments.split()))
    pset.renameArguments(**{f"ARG{i}": each for i, each in enumerate(arguments.split())})
    for function in functions.split():
        pset.addPrimitive(*FUNCTIONS[function], name=function)
    if ephemeral:
        pset.addEphemeralConstant("erc", ephemeral)
    return pset


def choose(condition, one, other):
    return one if condition else other


def typed():
    pset = gp.PrimitiveSetTyped("MAIN", [float, float], float)
    pset.renameArguments(ARG0="x", ARG1="y")
    pset.addPrimitive(operator.add, [float, float], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(choose, [bool, float, float], float)
    pset.addTerminal(True, bool)
    pset.addEphemeralConstant("erc", unit, float)
    return pset


def population(pset, *texts, fitness=None, cls=Minimised):
    """Individuals for the texts; by default the first is the best."""
    individuals = [cls(dt.parse(text, pset)) for text in texts]
    for individual, value in zip(individuals, fitness or range(len(texts)), strict=True):
        if value is not None:
            individual.fitness.values = value if isinstance(value, tuple) else (value,)
    return individuals


def archive_of(pset, *texts, **options):
    archive = dt.Archive(pset)
    archive.update(population(pset, *texts, **options))
    return archive


def random_archive(pset, size=40, generations=3):
    archive = dt.Archive(pset)
    for _ in range(generations):
        individuals = [Minimised(gp.genHalfAndHalf(pset, 1, 4)) for _ in range(size)]
        for individual in individuals:
            individual.fitness.values = (random.random(),)
        archive.update(individuals)
    return archive


def whole_ppt(archive, **options):
    return dt.PPT(archive, sample_size=len(archive.final), **options)


def handed_over(method, pset, count=100, **options):
    """What a method yields, as text."""
    return [str(tree) for tree in method(dt.Target(pset, **options), count)]


def seeded_population(method, pset, n=20, **options):
    options = {"fraction": 1, "fallback": partial(gp.genFull, pset, 0, 0)} | options
    return dt.init_population(Minimised, method, pset, n, **options)


def texts(trees):
    return [str(tree) for tree in trees]


def size_of(individual):
    return (len(individual),)
