"""The three ways to write an expression. Each is read into tokens in prefix order."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from deap_transfer.errors import InputError
from deap_transfer.trees import constants
from deap_transfer.trees.symbols import COMPILABLE_HEIGHT, MAX_NODES
from deap_transfer.trees.walk import depths

STRING = r"""(?<!\w)(?:b?'(?:[^'\\]|\\.)*'|b?"(?:[^"\\]|\\.)*")"""
_LITERAL = rf"{STRING}|(?:np|numpy)\.(?:float|u?int)\d+\((?P<wrapped>[^()]*)\)"
_TOO_LONG = f"the expression is too long; the limit is {MAX_NODES:,} nodes"
_TOO_TALL = f"the tree passes the height limit of {COMPILABLE_HEIGHT}"


class ExpressionError(InputError):
    """A mistake in an expression, at the character `start`."""

    start = 0


class Token(NamedTuple):
    """A piece of an expression's text, with the number of its arguments once that is known."""

    text: str
    start: int
    end: int
    arity: int = 0

    def error(self, expression: str, problem: str, advice: str = "") -> ExpressionError:
        """Return an error that points at this token."""
        before, after = expression[: self.start], expression[self.start :]
        column = self.start - before.rfind("\n")
        excerpt = ("..." if len(before) > 30 else "") + before[-30:] + ">>>" + after[:30]
        excerpt = " ".join(excerpt.split()) + ("..." if len(after) > 30 else "")
        error = ExpressionError(f"{problem} at column {column}: {excerpt!r}{advice}")
        error.start = self.start
        return error


class _Reader:
    pattern: ClassVar[re.Pattern[str]]

    def __init__(self, text: str) -> None:
        self.text = text
        self.ahead: list[Token] = []  # the next token is the last
        for match in self.pattern.finditer(text):
            self.ahead.append(Token(match["wrapped"] or match[0], *match.span()))
            if len(self.ahead) > 4 * MAX_NODES:
                raise InputError(_TOO_LONG)
        if not self.ahead:
            raise InputError("the expression is empty")
        self.ahead.append(Token("", len(text), len(text)))
        self.ahead.reverse()

    def read(self) -> list[Token]:
        """Return the whole expression."""
        tokens = self.expression(0)
        if self.ahead[-1].text:
            raise self.unexpected("the end")
        return tokens

    def expression(self, depth: int) -> list[Token]:
        raise NotImplementedError

    def take(self, text: str) -> bool:
        if found := self.ahead[-1].text == text:
            self.ahead.pop()
        return found

    def unexpected(self, wanted: str) -> ExpressionError:
        token = self.ahead[-1]
        found = repr(token.text[:40]) if token.text else "the end"
        return token.error(self.text, f"expected {wanted} but found {found}")

    def call(self, head: Token, depth: int, *, commas: bool = True) -> list[Token]:
        """Read the arguments of `head`, up to the closing bracket."""
        tokens, arity = [], 0
        while not self.take(")"):
            if not self.ahead[-1].text:
                raise head.error(self.text, f"missing ')' for {head.text[:40]!r}")
            if arity and not self.take(",") and commas:
                raise self.unexpected("',' or ')'")
            tokens += self.expression(depth + 1)
            arity += 1
        return [head._replace(arity=arity), *tokens]


class PrefixReader(_Reader):
    """Reads DEAP's ``add(x, 1)`` and Lisp's ``(+ x 1)``."""

    pattern = re.compile(rf"{_LITERAL}|[()\[\],]|[^\s()\[\],]+")

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.is_lisp = self.ahead[-1].text == "(" and not constants.is_constant(text.strip())

    def expression(self, depth: int) -> list[Token]:
        if depth > COMPILABLE_HEIGHT:
            raise self.ahead[-1].error(self.text, _TOO_TALL)
        is_call = self.is_lisp and self.take("(")
        head = self.atom()
        if is_call if self.is_lisp else self.take("("):
            return self.call(head, depth, commas=not self.is_lisp)
        return [head]

    def atom(self) -> Token:
        token = self.ahead[-1]
        if token.text not in ("", "(", ")", "[", "]", ","):
            return self.ahead.pop()
        error = self.unexpected("a name or a constant")
        if token.text in ("(", "[") and not self.is_lisp:  # a tuple, a list or a complex number
            depth, last = 1, self.ahead.pop()
            while depth and self.ahead[-1].text:
                last = self.ahead.pop()
                depth += (last.text in "([") - (last.text in ")]")
            if constants.is_constant(whole := self.text[token.start : last.end]):
                return token._replace(text=whole)
        raise error


_PRECEDENCE = {"<": 1, ">": 1, "<=": 1, ">=": 1, "+": 2, "-": 2, "*": 3, "/": 3, "^": 5, "**": 5}
_NEGATION = 4  # so that -x^2 is -(x^2), and -x * y is (-x) * y
_NAMED_POWERS = {"square": 2, "cube": 3}


class InfixReader(_Reader):
    """Reads ``x + 0.5 * sin(y)``.

    `has` tells whether the primitive set has a function of some arity. Where it has no negation or
    no power, they are written with subtraction and multiplication.
    """

    pattern = re.compile(
        rf"{_LITERAL}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)|\w+|\*\*|[<>]=|\S"
    )

    def __init__(self, text: str, has: Callable[[str, int], bool]) -> None:
        super().__init__(text)
        self.has = has
        self.operators = 0  # how many were read, which tells whether infix was meant

    def read(self) -> list[Token]:
        tokens = super().read()
        for token, depth in zip(tokens, depths(tokens), strict=True):
            if depth > COMPILABLE_HEIGHT:
                raise token.error(self.text, _TOO_TALL)
        return tokens

    def expression(self, depth: int, weakest: int = 0) -> list[Token]:
        """Read operands for as long as the operators between them have at least that precedence."""
        if depth > COMPILABLE_HEIGHT:
            raise self.ahead[-1].error(self.text, _TOO_TALL)
        left, chain = self.operand(depth), 0
        while (precedence := _PRECEDENCE.get(self.ahead[-1].text, -1)) >= weakest:
            sign = self.ahead.pop()._replace(arity=2)
            self.operators, chain = self.operators + 1, chain + 1
            if chain > COMPILABLE_HEIGHT:
                raise sign.error(self.text, _TOO_TALL)
            if precedence > _NEGATION:  # a power groups from the right
                left = self.power(sign, left, self.expression(depth + 1, precedence))
            else:
                left = [sign, *left, *self.expression(depth + 1, precedence + 1)]
            if len(left) > MAX_NODES:
                raise InputError(_TOO_LONG)
        return left

    def operand(self, depth: int) -> list[Token]:
        head = self.ahead[-1]
        if self.take("-"):
            self.operators += 1
            return self.negation(head, self.expression(depth + 1, _NEGATION))
        if self.take("("):
            inner = self.expression(depth + 1)
            if not self.take(")"):
                raise self.unexpected("an operator or ')'")
            return inner
        if not re.search(r"""[\w'"]""", head.text):
            raise self.unexpected("a name or a constant")
        self.ahead.pop()
        tokens = self.call(head, depth) if self.take("(") else [head]
        if head.text in _NAMED_POWERS and tokens[0].arity == 1 and not self.has(head.text, 1):
            return self.power(head, tokens[1:], [head._replace(text=str(_NAMED_POWERS[head.text]))])
        return tokens

    def negation(self, sign: Token, operand: list[Token]) -> list[Token]:
        negative = f"-{operand[0].text}"
        if len(operand) == 1 and constants.is_constant(negative) and not self.has(negative[1:], 0):
            return [sign._replace(text=negative)]
        if self.has("-", 1):
            return [sign._replace(arity=1), *operand]
        return [sign._replace(arity=2), sign._replace(text="0"), *operand]

    def power(self, sign: Token, base: list[Token], exponent: list[Token]) -> list[Token]:
        whole = re.fullmatch(r"([1-9])(\.0*)?", exponent[0].text) if len(exponent) == 1 else None
        if self.has("^", 2) or not whole or constants.is_constant(base[0].text):
            return [sign._replace(text="^", arity=2), *base, *exponent]
        if len(base) * int(whole[1]) > MAX_NODES:
            raise InputError(_TOO_LONG)
        return [sign._replace(text="*", arity=2)] * (int(whole[1]) - 1) + base * int(whole[1])
