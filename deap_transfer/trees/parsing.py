"""Reading expressions, in DEAP's form, in Lisp's or in infix, without `eval`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping

from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import Grammar, Option, completable, constant_option
from deap_transfer.trees.symbols import Symbol, Tree, type_name
from deap_transfer.trees.syntax import ExpressionError, InfixReader, PrefixReader, Token

Renamed = Mapping[str, list[Option]]  # what stands for each renamed symbol of a source

# What the operators and functions of other tools are usually called in a DEAP set.
_DIVISIONS = ("div", "protectedDiv", "protected_div", "safeDiv", "truediv", "divide", "division")
_USUAL_NAMES = {
    "+": ("add", "plus"),
    "-": ("sub", "subtract", "neg", "minus", "negative"),
    "*": ("mul", "multiply", "mult", "times"),
    "/": _DIVISIONS,
    "%": _DIVISIONS,
    "^": ("pow", "power"),
    "<": ("lt", "less"),
    ">": ("gt", "greater"),
    "<=": ("le", "less_equal"),
    ">=": ("ge", "greater_equal"),
    "min": ("minimum",),
    "max": ("maximum",),
    "abs": ("absolute", "fabs"),
}


def parse(text: str, pset: gp.PrimitiveSetTyped, type_: type | None = None) -> gp.PrimitiveTree:
    """Turn an expression into a tree of a primitive set. Nothing in the text is run.

    Parameters
    ----------
    text
        ``add(x, mul(0.5, y))`` as DEAP prints it, ``(+ x (* 0.5 y))`` as ECJ does, or
        ``x + 0.5 * y``.
    pset
        Supplies the symbols. A constant that is not one of its terminals becomes the first of
        its ephemerals whose type fits, or else a plain terminal.
    type_
        The type that the tree must return. The default is the set's own.

    Raises
    ------
    InputError
        Naming the token at fault and its column.
    """
    return parse_with(text, Grammar(pset), pset.ret if type_ is None else type_)


def parse_with(
    text: str, grammar: Grammar, type_: type, renamed: Renamed | None = None
) -> gp.PrimitiveTree:
    """Do what `parse` does, with a grammar that serves many expressions."""
    if not isinstance(text, str):
        raise InputError(f"an expression must be text, not {type(text).__name__}")
    resolver, tokens = _Resolver(text, grammar, renamed or {}), None
    try:  # first, since in these forms a name may hold an operator's sign
        tokens = PrefixReader(text).read()
        return resolver.tree(tokens, type_)
    except ExpressionError as error:
        prefix_error = error
    infix = InfixReader(text, resolver.has)
    try:
        infix_tokens = infix.read()
    except ExpressionError as error:
        # Neither form fits, so the error is that of the one that was most likely meant.
        seems_infix = infix.operators and (tokens is None or len(tokens) == 1)
        got_further = error.start > prefix_error.start
        raise (error if seems_infix and got_further else prefix_error) from None
    return resolver.tree(infix_tokens, type_)


def _bare(name: str) -> str:
    """Return a name without what tools differ in: ``protectedLog`` and ``safe_log`` are ``log``."""
    return re.sub("^(protected|safe)_?", "", name.lower())


class _Resolver:
    """Finds what the tokens of an expression stand for in a primitive set."""

    def __init__(self, text: str, grammar: Grammar, renamed: Renamed) -> None:
        self.text, self.grammar, self.renamed = text, grammar, renamed

    def named(self, name: str) -> list[Option]:
        """Return what a name stands for: as it is spelt, or else as other tools spell it."""
        by_name = self.grammar.by_name
        if found := self.renamed.get(name) or by_name.get(name):
            return found
        if not constants.is_constant(name) and repr(name) in by_name:
            return by_name[repr(name)]
        if usual := [o for each in _USUAL_NAMES.get(name, ()) for o in by_name.get(each, [])]:
            return usual
        for simplify in (str.lower, _bare):
            wanted = {simplify(name), *_USUAL_NAMES.get(name, ())}
            alike = [each for each in by_name if each.isidentifier() and simplify(each) in wanted]
            if len(alike) == 1:
                return by_name[alike[0]]
        return []

    def has(self, name: str, arity: int) -> bool:
        return any(len(option.args) == arity for option in self.named(name))

    def resolve(self, token: Token) -> tuple[Symbol, list[Option]]:
        """Return a token as a symbol, and all that it may stand for."""
        options = self.named(token.text)
        # A set may name a terminal `inf` or a function `7`; otherwise a constant is a constant.
        is_name = options and (
            token.arity or token.text.isidentifier() or token.text in self.renamed
        )
        if not is_name and constants.is_constant(token.text):
            value = constants.read(token.text)
            text = str(constants.spell(value))
            options = self.named(str(value)) if token.arity else self.renamed.get(text, [])
            if token.arity and not options:
                raise token.error(self.text, f"the constant {token.text[:40]} takes no arguments")
            if not options and not self.is_mistyped(value):
                return Symbol("constant", text, ""), self.constant_options(text)
        if not options:
            close = difflib.get_close_matches(token.text[:40], self.grammar.by_name, 1)
            known = ", ".join(list(self.grammar.by_name)[:30])
            advice = f"; did you mean {close[0]!r}?" if close else f"; the set has {known}"
            raise token.error(self.text, f"unknown symbol {token.text[:40]!r}", advice)
        if not (fitting := [each for each in options if len(each.args) == token.arity]):
            takes = " or ".join(sorted({str(len(each.args)) for each in options}))
            problem = f"{token.text!r} takes {takes} argument(s), not {token.arity},"
            raise token.error(self.text, problem)
        return Symbol("function", token.text, "", ("",) * token.arity), fitting

    def is_mistyped(self, value: object) -> bool:
        """Tell whether a string is missing from a set whose only strings are its terminals."""
        grammar = self.grammar
        if not isinstance(value, str) or repr(value) in grammar.by_name:
            return False
        drawn = (each for ephemeral in grammar.ephemerals for each in grammar.samples(ephemeral))
        has_strings = any(name[:1] in ("'", '"') for name in grammar.by_name)
        return has_strings and not any(isinstance(each, str) for each in drawn)

    def constant_options(self, text: str) -> list[Option]:
        """Return what a constant may be: a terminal, else an ephemeral, else a plain value."""
        value, grammar = constants.read(text), self.grammar
        return [
            *(each for each in grammar.by_name.get(text, []) if not each.args),
            *(each for each in grammar.ephemerals if each.ret is type(value)),
            *(each for each in grammar.ephemerals if each.holds(value, "")),
            *(constant_option(text, t) for t in grammar.types if constants.suits(value, t)),
        ]

    def tree(self, tokens: list[Token], type_: type) -> gp.PrimitiveTree:
        symbols, choices = zip(*map(self.resolve, tokens), strict=True)
        preferred = completable(Tree(symbols), choices)
        nodes, pending = [], [type_]
        for token, symbol, first, rest in zip(tokens, symbols, preferred, choices, strict=True):
            required = pending.pop()
            option = next((each for each in first + rest if issubclass(each.ret, required)), None)
            if option is None:
                problem = f"{token.text[:40]!r} is not of type {type_name(required)}"
                raise token.error(self.text, problem)
            nodes += option.nodes(symbol)
            pending += reversed(option.args)
        return gp.PrimitiveTree(nodes)
