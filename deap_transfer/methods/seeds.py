"""Making whatever a method yields safe to put in a population."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

from deap import gp

from deap_transfer.archive import Record, Target, Tree
from deap_transfer.archive.recording import Snapshot
from deap_transfer.archive.target import Seed
from deap_transfer.errors import InputError
from deap_transfer.methods.base import Method
from deap_transfer.trees.grammar import Node, ephemeral_with, printable
from deap_transfer.trees.parsing import parse_with


def seeds_from(method: Method, target: Target, count: int) -> Iterator[Seed]:
    """Yield up to `count` of a method's trees, each a valid tree of the target's own."""
    seeds = islice(method(target, count), count)
    if getattr(type(method), "_yields_valid_copies", False):
        yield from seeds
        return
    for seed in seeds:
        if isinstance(seed, Record):
            yield target.bind_record(seed)
            continue
        trees = target.split(seed)
        if len(trees) != len(target.parts):
            raise InputError(f"the method must yield lists of {len(target.parts)} trees")
        yield target.join(list(map(adopt, trees, target.parts)))


def unseen(seeds: Iterable[Seed], target: Target, seen: set[Hashable]) -> Iterator[Seed]:
    """Yield the seeds that are not yet in `seen`, and add them to it."""
    for seed in seeds:
        key = target.key(seed)
        if key not in seen:
            seen.add(key)
            yield seed


def adopt(tree: Any, target: Target) -> gp.PrimitiveTree:
    """Return a copy of a tree that suits the target and shares no constant with the original."""
    if isinstance(tree, str):
        tree = parse_with(tree, target.grammar, target.type_, target.renamed)
    if not isinstance(tree, Tree):
        if (nodes := _copy_if_valid(tree, target)) is not None:
            return gp.PrimitiveTree(nodes)
        tree = Snapshot([tree])[0]
    tree.require_well_formed()
    return target.bind(tree)


def _copy_if_valid(tree: Any, target: Target) -> list[Node] | None:
    if not isinstance(tree, list):
        return None
    by_identity = target.grammar.by_identity
    nodes, pending = [], [(target.type_, target.max_height)]
    for node in tree:
        option = by_identity.get(id(node))
        if option is None or option.symbol.kind == "ephemeral":
            option = by_identity.get(id(type(node)))
            if option is None and not _is_free_constant(node):
                return None
            node = _copy_constant(node)
        if not pending:
            return None
        required, room = pending.pop()
        if room < 0 or not issubclass(node.ret, required):
            return None
        if option is not None and option.args:
            pending += [(arg, room - 1) for arg in reversed(option.args)]
        nodes.append(node)
    return None if pending else nodes


def _is_free_constant(node: Node) -> bool:
    return type(node) is gp.Terminal and node.conv_fct is not str


def _copy_constant(node: Node) -> Node:
    """Copy an ephemeral or a plain value without drawing a random number."""
    value = copy.deepcopy(node.value)
    if type(node) is gp.Terminal:
        return printable(gp.Terminal(value, False, node.ret))
    return ephemeral_with(type(node), value)
