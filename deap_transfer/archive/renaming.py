"""Finding what `rename` maps a source's symbols to in the target's primitive sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from deap_transfer.errors import InputError
from deap_transfer.trees.grammar import Grammar, Option
from deap_transfer.trees.parsing import Renamed, parse_with
from deap_transfer.trees.symbols import Symbol, type_name


def resolve(rename: Mapping[str, str], grammars: Sequence[Grammar]) -> list[Renamed]:
    """Return the renamed symbols of each set. A new name must mean something in one of them."""
    renamed: list[dict[str, list[Option]]] = [{} for _ in grammars]
    for old, new in rename.items():
        errors = []
        for grammar, found in zip(grammars, renamed, strict=True):
            try:
                found[old] = grammar.named(new) or _expression(new, grammar)
            except InputError as error:
                errors.append(error)
            else:
                found.setdefault(repr(old), found[old])  # a string terminal's name has quotes
        if len(errors) == len(grammars):
            raise InputError(f"cannot rename {old!r} to {new!r:.60} in the target: {errors[0]}")
    return list(renamed)


def _expression(text: str, grammar: Grammar) -> list[Option]:
    """Return an expression as a leaf, once for each type that it can have."""
    options, errors = [], []
    for type_ in grammar.types:
        try:
            tree = parse_with(text, grammar, type_)
        except InputError as error:
            errors.append(error)
        else:
            symbol = Symbol("constant", text, type_name(tree.root.ret))
            options.append(Option(list(tree), symbol, (), tree.root.ret, tree.height))
    if not options:
        raise errors[0]
    return options
