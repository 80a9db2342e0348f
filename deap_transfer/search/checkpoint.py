"""A run's state on disk, so that an interrupted run can go on, and no other run can."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from typing import Any

from deap_transfer.archive import Archive, storage
from deap_transfer.archive.archive import extended
from deap_transfer.archive.ranking import as_costs
from deap_transfer.archive.records import History
from deap_transfer.errors import InputError
from deap_transfer.io.documents import Format, collector_paused, validate
from deap_transfer.io.files import StrPath
from deap_transfer.racing.estimates import summable
from deap_transfer.racing.population import Member, Memory
from deap_transfer.search.individuals import with_cost
from deap_transfer.search.scoring import Ledger, score_one
from deap_transfer.search.setup import Setup
from deap_transfer.search.state import LOG_COLUMNS, State
from deap_transfer.search.streams import Stream, sample_stream
from deap_transfer.trees.grammar import trees_of
from deap_transfer.trees.randomness import seeded

FORMAT = Format("checkpoint", "deap_transfer.checkpoint", 3)
_SECONDS_BETWEEN = 2.0
_WORK_PER_SAVE = 10  # a large run saves less often, so that saving takes a tenth of its time
_OPERATORS = ("select", "mate", "mutate", "expr")


@dataclass
class _Stored:
    """The content of the file."""

    recipe: dict[str, Any]
    probe: str
    origin: tuple[str, str] | None
    log: list[dict[str, int | float]]
    archive: dict[str, Any]
    champions: dict[str, Any]
    tallies: list[tuple[int, float]]
    known: dict[str, float]
    tried: list[str]
    steps: dict[str, tuple[float, float]]
    old: dict[str, Any] | None
    seconds: float


class Checkpoint:
    """A file that holds a run's latest `State`, and what tells that run from any other.

    `recipe` has the settings of the run's strategy, and `seeds` makes its generation 0 again.
    """

    def __init__(
        self, path: StrPath, setup: Setup, recipe: dict[str, Any], seeds: Callable[[], list[Any]]
    ) -> None:
        self._path, self._setup, self._seeds = Path(path), setup, seeds
        self._recipe = _shared_recipe(setup) | recipe
        self._identity: tuple[str, tuple[str, str] | None] | None = None
        self._due, self._generations_saved = 0.0, 0

    def exists(self) -> bool:
        return self._path.exists()

    def save_if_due(self, state: State) -> None:
        if (start := time.monotonic()) >= self._due:
            self.save(state)
            end = time.monotonic()
            self._due = end + max(_SECONDS_BETWEEN, _WORK_PER_SAVE * (end - start))

    @collector_paused()
    def save(self, state: State) -> None:
        if len(state.log) == self._generations_saved:
            return
        if self._identity is None:
            probes = {self._probe(state.champions[0].individual) for _ in range(2)}
            self._identity = probes.pop() if len(probes) == 1 else "", self._origin()

        def as_data(members: list[Member]) -> dict[str, Any]:
            individuals, costs, *_ = zip(*members, strict=True)
            empty = History(state.history.vocabularies)
            return storage.encode(extended(empty, individuals, list(zip(costs)), (-1.0,)))

        stored = _Stored(
            self._recipe,
            *self._identity,
            log=state.log,
            archive=storage.encode(state.history),
            champions=as_data(state.champions),
            tallies=[(each.samples, each.total) for each in state.population],
            known=state.ledger.known,
            tried=sorted(state.memory.tried),
            steps=state.memory.records,
            old=state.old and as_data([Member(state.old, 0.0, 0.0)]),
            seconds=state.seconds,
        )
        FORMAT.write(self._path, FORMAT.header | vars(stored))
        self._generations_saved = len(state.log)

    def load(self) -> State:
        """Read the state, and refuse it if it is of another run."""
        return FORMAT.read(self._path, self._restored)

    def _restored(self, data: dict[str, Any]) -> State:
        stored = validate(_Stored, data if data["version"] == FORMAT.version else _upgraded(data))
        _require_same_recipe(self._recipe, stored.recipe, len(stored.log))
        self._require_same_origin(stored.origin)
        history, keep = storage.decode(stored.archive), self._setup.settings.keep
        held = history.generations[-(keep or 0) :]
        history = replace(history, generations=held, keep=keep, limits=self._setup.limits)
        population = self._members(history)
        champions = self._members(storage.decode(stored.champions))[: len(stored.log)]
        is_whole = len(champions) == len(stored.log) and len(population) == len(stored.tallies)
        if not is_whole or not stored.log or any({*row} != {*LOG_COLUMNS} for row in stored.log):
            raise InputError("the checkpoint's log is damaged")
        # Before version 3 a table was retrained on other costs. Its result is chosen on today's.
        if data["version"] < 3 and self._setup.problem.conclude:
            stored.probe = ""
        if stored.probe and self._probe(champions[0].individual) != stored.probe:
            raise InputError("the checkpoint is of another problem: its costs differ")
        self._identity, self._generations_saved = (stored.probe, stored.origin), len(stored.log)
        tallies = zip(population, stored.tallies, strict=True)
        return State(
            history=history,
            ledger=Ledger(int(stored.log[-1]["evaluations"]), stored.known),
            population=[each._replace(samples=n, total=total) for each, (n, total) in tallies],
            champions=champions,
            log=stored.log,
            memory=Memory(set(stored.tried), stored.steps),
            old=stored.old and self._members(storage.decode(stored.old))[0].individual,
            seconds=stored.seconds,
        )

    def _members(self, history: History) -> list[Member]:
        final, setup = history.final, self._setup
        trees = Archive.from_history(history).population(setup.container, setup.problem.pset)
        costs = as_costs(final.fitnesses, final.weights)
        rows = zip(trees, costs, final.keys or costs, strict=True)
        return [Member(with_cost(tree, estimate), cost, estimate) for tree, cost, estimate in rows]

    def _probe(self, individual: Any) -> str:
        """Return a tree's cost on one sample, which tells one problem from another."""
        with seeded(0):
            rng = sample_stream(Stream.TRAINING, self._setup.seed)
            cost = score_one(self._setup.problem.costs, rng, 1, (individual, 0)).item()
        return f"{summable(cost):.9g}"

    def _origin(self) -> tuple[str, str]:
        """Name the source, and digest the generation 0 that it gives.

        The values of ephemerals are left out, since they may come from a generator of the user's.
        """
        nodes = chain.from_iterable(chain.from_iterable(map(trees_of, self._seeds())))
        names, source = " ".join(str(node.name) for node in nodes), self._setup.source
        kinds = ["an archive"] * bool(source.histories) + list(map(_name, source.methods))
        digest = blake2b(names.encode(), digest_size=8).hexdigest()
        return " and ".join(kinds) or "random trees", digest

    def _require_same_origin(self, saved: tuple[str, str] | None) -> None:
        """Of a method that never repeats itself, only the name is compared."""
        if saved is None or (ours := self._origin()) == saved:
            return
        if ours[0] != saved[0]:
            raise InputError(
                f"this run starts from {ours[0]}, but the checkpoint's from {saved[0]}"
            )
        if self._origin() == ours:
            raise InputError(
                "the checkpoint's run began with other trees: its source, the method's options, "
                "fraction, rename or the primitive set differ"
            )


def _shared_recipe(setup: Setup) -> dict[str, Any]:
    """Describe the seed, the limits, the rates, and the toolbox's operators."""
    settings = asdict(setup.settings)
    recipe = {name: settings[name] for name in ("tournament_size", "crossover", "mutation", "keep")}
    recipe |= {"seed": setup.seed, "noisy": setup.problem.noisy}
    recipe |= dict(zip(("max_height", "max_size"), setup.given_limits, strict=True))
    recipe["limits"] = str(setup.limits)  # where none were given, they follow the source
    for name in _OPERATORS:
        recipe[name] = operator = getattr(setup.toolbox, name, None)
        if operator is not None:
            given = sorted(getattr(operator, "keywords", {}).items())
            plain = [f"{key}={value}" for key, value in given if isinstance(value, int | float)]
            recipe[name] = f"{_name(getattr(operator, 'func', operator))}({', '.join(plain)})"
    return recipe


def _name(thing: Any) -> str:
    return getattr(thing, "__name__", type(thing).__name__)


def _require_same_recipe(recipe: dict[str, Any], saved: dict[str, Any], generations: int) -> None:
    """Refuse other settings. A resumed run may have more generations, and keep fewer."""
    if generations > recipe.get("generations", generations):
        raise InputError(f"the checkpoint's run is already {generations} generations")
    for name, ours in recipe.items():
        theirs = saved.get(name, ours)
        keeps_fewer = name == "keep" and isinstance(theirs, int | None)
        keeps_fewer = keeps_fewer and (ours or math.inf) < (theirs or math.inf)
        if ours != theirs and name != "generations" and not keeps_fewer:
            raise InputError(
                f"this run has {name}={ours}, but the checkpoint's has {name}={theirs}"
            )


def _upgraded(data: dict[str, Any]) -> dict[str, Any]:
    """Return the data of version 1 or 2 in today's version."""
    try:
        memory, log, archive = data.get("memory", {}), data["log"], data["archive"]
        # A limit that had its default may now follow the source, and seeding has changed.
        defaults = [("max_height", 7), ("max_size", None)]
        recipe = dict(item for item in data["recipe"].items() if item not in defaults)
        recipe |= {"noisy": False} if data.get("known") else {}
        sign = -archive["weights"][0]
        # Every generation now has keys. Without any, it was ranked by its fitness.
        generations = [
            {"keys": [_signed(sign, each[0]) for each in generation["fitness"]]} | generation
            for generation in archive["generations"]
        ]
        unraced = [("0", 1)] * len(generations[-1]["fitness"])
        records = memory.get("records", unraced)
        return data | {
            "recipe": dict.fromkeys([*_OPERATORS, "budget"]) | recipe,
            "origin": None,
            "log": log[:-1] if memory.get("final") else log,  # the final is no generation now
            "archive": archive | {"generations": generations},
            "tallies": [(max(1, n), float.fromhex(total)) for total, n, *_ in records],
            "known": {key: float.fromhex(cost) for key, cost in data.get("known", {}).items()},
            "tried": memory.get("tried", []),
            "steps": {},
            "old": memory.get("old"),
            "seconds": data.get("seconds", 0.0),
        }
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise InputError("the content is damaged") from None


def _signed(sign: float, number: float | str) -> float | str:
    return storage.encode_numbers([sign * float(number)])[0]
