"""Transfer a strongly typed classifier to features with other names.

The data is scikit-learn's copy of the Wisconsin diagnostic breast cancer set (Wolberg, Street
and Mangasarian). The source run sees each measurement's mean over a sample's cells, and the
target run sees its worst value. `rename` says which feature stands for which.
"""

import operator
import random
from functools import partial

import numpy as np
from deap import algorithms, base, creator, gp, tools
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import deap_transfer as dt

SIZE, MAX_HEIGHT, RUNS = 60, 6, 5

creator.create("Accuracy", base.Fitness, weights=(1.0,))
creator.create("Classifier", gp.PrimitiveTree, fitness=creator.Accuracy)


class Task:
    """The ten features of one kind, a primitive set for them, and a split into two parts."""

    def __init__(self, kind):
        data = load_breast_cancer()
        columns = [i for i, name in enumerate(data.feature_names) if name.startswith(kind)]
        train, test, self.train_labels, self.test_labels = train_test_split(
            data.data[:, columns], data.target == 0, random_state=0, stratify=data.target
        )
        scaler = StandardScaler().fit(train)
        self.train, self.test = scaler.transform(train).T, scaler.transform(test).T

        self.pset = pset = gp.PrimitiveSetTyped("MAIN", [float] * len(columns), bool)
        names = [data.feature_names[column].replace(" ", "_") for column in columns]
        pset.renameArguments(**{f"ARG{index}": name for index, name in enumerate(names)})
        pset.addPrimitive(operator.add, [float, float], float)
        pset.addPrimitive(operator.sub, [float, float], float)
        pset.addPrimitive(operator.gt, [float, float], bool)
        pset.addPrimitive(np.logical_and, [bool, bool], bool, name="both")
        pset.addPrimitive(np.logical_or, [bool, bool], bool, name="either")
        pset.addEphemeralConstant("threshold", partial(random.uniform, -2, 2), float)
        pset.addTerminal(False, bool)

    def accuracy(self, tree, features, labels):
        return (float(np.mean(gp.compile(tree, self.pset)(*features) == labels)),)

    def run(self, generations, method=None, rename=None):
        """Return the run's archive, and the test accuracy of its best tree in training."""
        toolbox, grow = base.Toolbox(), partial(gp.genHalfAndHalf, min_=1, max_=3)
        toolbox.register("evaluate", self.accuracy, features=self.train, labels=self.train_labels)
        toolbox.register("select", tools.selTournament, tournsize=4)
        toolbox.register("mate", gp.cxOnePoint)
        toolbox.register("mutate", gp.mutUniform, expr=grow, pset=self.pset)
        for name in ("mate", "mutate"):
            toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), MAX_HEIGHT))

        population = dt.init_population(
            creator.Classifier,
            method,
            self.pset,
            SIZE,
            fallback=partial(grow, self.pset),
            max_height=MAX_HEIGHT,
            rename=rename,
            evaluate=toolbox.evaluate,
        )
        archive = dt.Archive(self.pset, halloffame=tools.HallOfFame(1))
        algorithms.eaSimple(
            population, toolbox, 0.7, 0.2, generations, halloffame=archive, verbose=False
        )
        return archive, self.accuracy(archive.halloffame[0], self.test, self.test_labels)[0]


def main():
    random.seed(0)
    source, target = Task("mean"), Task("worst")
    archive, accuracy = source.run(20)
    print(f"Source run: test accuracy {accuracy:.3f} with {archive.best()[0]}")

    rename = dict(zip(source.pset.arguments, target.pset.arguments, strict=True))
    methods = {"from scratch": None, "PPT": dt.PPT(archive), "FullTree": dt.FullTree(archive)}
    print(f"Target test accuracy of generation 0, mean of {RUNS} runs")
    for name, method in methods.items():
        print(f"  {name:13}{np.mean([target.run(0, method, rename)[1] for _ in range(RUNS)]):.3f}")


if __name__ == "__main__":
    main()
