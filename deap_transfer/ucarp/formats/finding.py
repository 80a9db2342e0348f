"""Finding the node or the street that a user's words name."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from deap_transfer.errors import InputError
from deap_transfer.ucarp.model.instance import Instance

_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,17})([.,]0{1,2})?")


class NodeFinder:
    """Finds the node that a user's text names, whatever its letter case and spacing."""

    def __init__(self, nodes: Iterable[Hashable]) -> None:
        self._exact = {str(node): node for node in nodes}
        self._similar = {normalised(text): node for text, node in self._exact.items()}

    def get(self, name: object) -> Hashable | None:
        text = str(name)
        return self._exact[text] if text in self._exact else self._similar.get(normalised(text))


def normalised(name: str) -> str:
    """Return what is left of a name when letter case and spacing do not count."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    if whole:
        return whole[1]
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())


def as_numbers(names: Collection[str]) -> dict[str, Hashable] | None:
    """Map the nodes' names to whole numbers, as in a benchmark file, if they all are such."""
    if not all(map(_WHOLE_NUMBER.fullmatch, names)):
        return None
    return {name: int(normalised(name)) for name in names}


class StreetFinder:
    """Finds the edges between two nodes."""

    def __init__(self, instance: Instance) -> None:
        self._name, self.nodes = instance.name, NodeFinder(instance.nodes)
        self._legal: dict[tuple, list[int]] = defaultdict(list)
        for edge, ends in enumerate(instance.ends.tolist()):
            tail, head = (instance.nodes[node] for node in ends)
            self._legal[tail, head].append(edge)
            if tail != head and not instance.one_way[edge]:
                self._legal[head, tail].append(edge)

    def between(self, start: object, end: object, either_way: bool = False) -> list[int]:
        """Return the edges that lead from `start` to `end`.

        Those that lead the other way are added if there is none, or if `either_way` will do.
        """
        pair = self.nodes.get(start), self.nodes.get(end)
        along, against = self._legal.get(pair, []), self._legal.get(pair[::-1], [])
        if not along and not against:
            raise InputError(f"{self._name} has no street between {start!r:.40} and {end!r:.40}")
        return along + against if either_way else along or against
