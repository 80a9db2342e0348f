"""Reading expressions, in DEAP's form or in Lisp's, without `eval`."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from typing import NoReturn

from deap import gp

from deap_transfer.errors import InputError
from deap_transfer.trees import constants
from deap_transfer.trees.grammar import Grammar, Option, completable, constant_option
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, MAX_NODES, Symbol, Tree, type_name

_TOKEN = re.compile(
    r"""  b?'(?:[^'\\]|\\.)*' | b?"(?:[^"\\]|\\.)*"
        | (?:np|numpy)\.(?:float|u?int)\d+\( (?P<wrapped>[^()]*) \)
        | [()\[\],]
        | [^\s()\[\],]+ """,
    re.VERBOSE,
)
# What ECJ's operators are usually called in a DEAP set.
_DIVISIONS = ("div", "protectedDiv", "protected_div", "safeDiv", "truediv", "divide")
_USUAL_NAMES = {
    "+": ("add",),
    "-": ("sub", "subtract", "neg"),
    "*": ("mul", "multiply"),
    "/": _DIVISIONS,
    "%": _DIVISIONS,
}


@dataclass
class _Token:
    text: str
    start: int
    end: int
    arity: int = 0


def parse(text: str, pset: gp.PrimitiveSetTyped, type_: type | None = None) -> gp.PrimitiveTree:
    """Turn an expression into a tree of a primitive set. Nothing in the text is run.

    Parameters
    ----------
    text
        ``add(x, mul(0.5, y))`` as DEAP prints it, or ``(+ x (* 0.5 y))`` as ECJ does.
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
    text: str, grammar: Grammar, type_: type, rename: dict[str, str] | None = None
) -> gp.PrimitiveTree:
    """Do what `parse` does, with a grammar that serves many expressions."""
    if not isinstance(text, str):
        raise InputError(f"an expression must be text, not {type(text).__name__}")
    return _Parser(text, grammar, rename or {}).tree(type_)


class _Parser:
    def __init__(self, text: str, grammar: Grammar, rename: dict[str, str]) -> None:
        self.text, self.grammar, self.rename = text, grammar, rename
        self.tokens: list[_Token] = []
        for match in _TOKEN.finditer(text):
            self.tokens.append(_Token(match["wrapped"] or match[0], *match.span()))
            if len(self.tokens) > 4 * MAX_NODES:
                raise InputError(f"the expression is too long; the limit is {MAX_NODES:,} nodes")
        if not self.tokens:
            raise InputError("the expression is empty")
        self.is_lisp = self.tokens[0].text == "(" and not constants.is_constant(text.strip())
        self.tokens.append(_Token("", len(text), len(text)))
        self.tokens.reverse()
        self.nodes: list[_Token] = []

    def fail(self, token: _Token, problem: str, advice: str = "") -> NoReturn:
        before, after = self.text[: token.start], self.text[token.start :]
        column = token.start - before.rfind("\n")
        excerpt = ("..." if len(before) > 30 else "") + before[-30:] + ">>>" + after[:30]
        excerpt = " ".join(excerpt.split()) + ("..." if len(after) > 30 else "")
        raise InputError(f"{problem} at column {column}: {excerpt!r}{advice}")

    def unexpected(self, token: _Token, wanted: str) -> NoReturn:
        found = repr(token.text[:40]) if token.text else "the end"
        self.fail(token, f"expected {wanted} but found {found}")

    def take(self, text: str) -> bool:
        if found := self.tokens[-1].text == text:
            self.tokens.pop()
        return found

    def atom(self) -> _Token:
        token = self.tokens.pop()
        if token.text in ("(", "[") and not self.is_lisp:  # a tuple, a list or a complex number
            depth, last = 1, token
            while depth and self.tokens[-1].text:
                last = self.tokens.pop()
                depth += (last.text in "([") - (last.text in ")]")
            whole = self.text[token.start : last.end]
            if constants.is_constant(whole):
                token.text = whole
        if token.text in ("", "(", ")", "[", "]", ","):
            self.unexpected(token, "a name or a constant")
        self.nodes.append(token)
        return token

    def expression(self, depth: int) -> None:
        if depth > COMPILABLE_HEIGHT:
            self.fail(self.tokens[-1], f"the tree passes the height limit of {COMPILABLE_HEIGHT}")
        is_call = self.is_lisp and self.take("(")
        head = self.atom()
        if not (is_call if self.is_lisp else self.take("(")):
            return
        while not self.take(")"):
            if not self.tokens[-1].text:
                self.fail(head, f"missing ')' for {head.text[:40]!r}")
            if head.arity and not self.take(",") and not self.is_lisp:
                self.unexpected(self.tokens[-1], "',' or ')'")
            self.expression(depth + 1)
            head.arity += 1

    def named(self, name: str) -> list[Option]:
        by_name = self.grammar.by_name
        name = self.rename.get(name, name)
        if name in by_name:
            return by_name[name]
        if usual := [o for each in _USUAL_NAMES.get(name, ()) for o in by_name.get(each, [])]:
            return usual
        alike = [each for each in by_name if each.isidentifier() and each.lower() == name.lower()]
        return by_name[alike[0]] if len(alike) == 1 else []

    def resolve(self, token: _Token) -> tuple[Symbol, list[Option]]:
        """Return a token as a symbol, and all that it may stand for."""
        options = self.named(token.text)
        symbol = Symbol("function", token.text, "", ("",) * token.arity)
        # A set may name a terminal `inf`; otherwise a constant is a constant.
        if not (options and token.text.isidentifier()) and constants.is_constant(token.text):
            if token.arity:
                self.fail(token, f"the constant {token.text[:40]} takes no arguments")
            text = str(constants.spell(constants.read(token.text)))
            return Symbol("constant", text, ""), self.constant_options(text)
        if not options:
            close = difflib.get_close_matches(token.text[:40], self.grammar.by_name, 1)
            known = ", ".join(list(self.grammar.by_name)[:30])
            advice = f"; did you mean {close[0]!r}?" if close else f"; the set has {known}"
            self.fail(token, f"unknown symbol {token.text[:40]!r}", advice)
        if not (fitting := [each for each in options if len(each.args) == token.arity]):
            takes = " or ".join(sorted({str(len(each.args)) for each in options}))
            self.fail(token, f"{token.text!r} takes {takes} argument(s), not {token.arity},")
        return symbol, fitting

    def constant_options(self, text: str) -> list[Option]:
        value, grammar = constants.read(text), self.grammar
        ephemerals = [o for o in grammar.options if o.symbol.kind == "ephemeral"]
        return [
            *grammar.by_name.get(text, []),
            *(each for each in ephemerals if each.ret is type(value)),
            *(each for each in ephemerals if each.holds(value, "")),
            *(constant_option(text, t) for t in grammar.types if constants.suits(value, t)),
        ]

    def tree(self, type_: type) -> gp.PrimitiveTree:
        self.expression(0)
        if self.tokens[-1].text:
            self.unexpected(self.tokens[-1], "the end")
        symbols, choices = zip(*map(self.resolve, self.nodes), strict=True)
        preferred = completable(Tree(symbols), choices)
        nodes, pending = [], [type_]
        for token, symbol, first, rest in zip(self.nodes, symbols, preferred, choices, strict=True):
            required = pending.pop()
            option = next((each for each in first + rest if issubclass(each.ret, required)), None)
            if option is None:
                self.fail(token, f"{token.text[:40]!r} is not of type {type_name(required)}")
            nodes.append(option.make(symbol))
            pending += reversed(option.args)
        return gp.PrimitiveTree(nodes)
