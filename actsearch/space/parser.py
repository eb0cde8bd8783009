"""Read a formula. This is a precedence parser: nothing in the text is ever executed."""

import re
from collections.abc import Mapping
from functools import reduce
from itertools import count

from actsearch.errors import InputError, suggestion
from actsearch.space.expression import Expression
from actsearch.space.joins import check_widths
from actsearch.space.named import ALIASES, FAMILY, NAMED
from actsearch.space.node import (
    CONSTANTS,
    MAX_DEPTH,
    Node,
    X,
    apply,
    instantiate,
    number,
    substitute,
)
from actsearch.space.node import parameter as parameter_node
from actsearch.space.operators import JOINS, OPERATORS
from actsearch.space.tokens import Token, error_at, tokenize

_FLOAT32_MAX = 3.4e38
_PARAMETER = re.compile(r"(alpha|beta)[0-9]*")
_INFIX = {row.symbol.strip(): row for row in OPERATORS.values() if row.symbol and row.arity == 2}
_ARITIES = {
    **{name: row.arity for name, row in OPERATORS.items() if row.slopes},
    **dict.fromkeys(NAMED, 1),
    **{name: 1 + len(arguments.split()) for name, (arguments, _) in FAMILY.items()},
    "clamp": 3,
    "origin": 1,
}
_FUNCTIONS = {name.replace("_", ""): name for name in _ARITIES} | ALIASES


def parse(text: str, inputs: Mapping[str, Node] | None = None) -> Expression:
    """Read a formula such as `x*sigmoid(beta*x); beta=0.5`, or a name such as `gelu`.

    `inputs` are further names. Raises `InputError`, with the column, if the text is not a formula.
    """
    check_widths(expression := _Parser(text, inputs or {}).formula())
    return expression


def _function(word: str) -> str | None:
    return _FUNCTIONS.get(re.sub(r"[-_]", "", word))


class _Parser:
    def __init__(self, text: str, inputs: Mapping[str, Node]) -> None:
        self.text, self.inputs = text, inputs
        self.tokens = tokenize(text)
        self.index = 0
        self.nesting = 0
        self.starts: dict[str, float] = {}
        end = next(i for i, token in enumerate(self.tokens) if token.text in (";", ""))
        self.body = self.tokens[:end]
        typed = {token.text for token in self.body}
        self.unused_names = (n for i in count() if (n := f"beta{i or ''}") not in typed)

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    def take(self, text: str) -> bool:
        found = self.token.text == text
        self.index += found
        return found

    def error(self, problem: str, token: Token | None = None, hint: str = "") -> InputError:
        return error_at(self.text, (token or self.token).position, problem, hint)

    def unexpected(self, wanted: str) -> InputError:
        found = repr(self.token.text[:30]) if self.token.text else "the end"
        return self.error(f"expected {wanted}, found {found}")

    def formula(self) -> Expression:
        if not self.body:
            raise InputError("the formula is empty")
        # A name alone may be written as in prose: "leaky ReLU", "Swish-1".
        words = "".join(token.text for token in self.body)
        name = _function(words) if words[0].isalpha() and words[-1].isalnum() else None
        if name and (_ARITIES[name] == 1 or name in JOINS):
            root, self.index = self.build(name, [X]), len(self.body)
        else:
            root = self.expression(0)
        if self.token.text not in (";", ""):
            raise self.unexpected("an operator")
        self.starting_values(Expression(root).parameters)
        return Expression(root, self.starts)

    def starting_values(self, parameters: tuple[str, ...]) -> None:
        given = set()
        while (self.take(";") or self.take(",")) and self.token.kind != "end":
            name = self.token.text
            if name not in parameters:
                raise self.unexpected("one of the formula's parameters")
            if name in given:
                raise self.error(f"a second starting value for {name}")
            given.add(name)
            self.index += 1
            if not self.take("="):
                raise self.unexpected("'='")
            sign = -1 if self.take("-") else 1
            self.starts[name] = sign * self.literal()
        if self.token.kind != "end":
            raise self.unexpected("','")

    def literal(self, kind: str = "number") -> float:
        if self.token.kind != kind:
            raise self.unexpected("a number")
        value = float(self.token.text)
        if value > _FLOAT32_MAX:
            raise self.error("a number too large for float32")
        self.index += 1
        return value

    def expression(self, floor: int) -> Node:
        """Read operators that bind more tightly than `floor`."""
        self.nesting += 1
        if self.nesting > 2 * MAX_DEPTH:
            raise self.error("brackets or signs nested too deeply")
        left = self.operand()
        while True:
            if self.token.kind == "exponent":
                left = apply("pow", left, number(self.literal("exponent")))
                continue
            implied = self.product_is_implied()
            if implied and self.tokens[self.index - 2].text in ("/", "^"):
                raise self.error("an ambiguous product", hint="; add '*' or brackets")
            row = _INFIX.get("*" if implied else self.token.text)
            if row is None or row.precedence <= floor:
                break
            self.index += not implied
            left = apply(row.name, left, self.expression(row.precedence - (row.name == "pow")))
        self.nesting -= 1
        return left

    def product_is_implied(self) -> bool:
        """`2x`, `βx` and `xσ(x)` are products; `x y` is a mistake."""
        before, after = self.tokens[self.index - 1], self.token
        if before.kind in ("number", "letter"):
            return after.kind in ("name", "letter") or after.text == "("
        return before.text == "x" and after.kind == "letter"

    def operand(self) -> Node:
        token = self.token
        if token.kind == "number":
            return number(self.literal())
        if self.take("-") or self.take("+"):
            inner = self.expression(OPERATORS["neg"].precedence)
            return apply("neg", inner) if token.text == "-" else inner
        if self.take("(") or self.take("|"):
            inner = self.expression(0)
            self.close(token)
            return apply("abs", inner) if token.text == "|" else inner
        if token.kind not in ("name", "letter"):
            raise self.unexpected("a number, a name or '('")
        self.index += 1
        if leaf := self.inputs.get(token.text) or _leaf(token.text):
            return leaf
        name, opening = self.function_name(token), self.token
        if not self.take("("):
            raise self.error(f"{name} needs brackets", token, f"; write {name}(x)")
        args = [self.expression(0)]
        while self.take(","):
            args.append(self.expression(0))
        self.close(opening)
        arity = _ARITIES[name]
        spare = len(args) > arity if name in ("max", "min") else name in JOINS and len(args) == 1
        if len(args) != arity and not spare:
            wanted = f"{arity} argument{'s' * (arity > 1)}"
            raise self.error(f"{name} takes {wanted}, not {len(args)},", token)
        return self.build(name, args)

    def function_name(self, token: Token) -> str:
        if name := _function(token.text):
            return name
        word = token.text[:30]
        hint = suggestion(word, [*_ARITIES, *CONSTANTS, "alpha", "beta"])
        default = "; the input is x and parameters are alpha, beta, beta1, beta2…"
        raise self.error(f"unknown name {word!r}", token, hint or default)

    def close(self, opening: Token) -> None:
        closing = ")" if opening.text == "(" else "|"
        if self.token.kind == "end":
            raise self.error(f"unclosed {opening.text!r}", opening)
        if not self.take(closing):
            raise self.unexpected(repr(closing))

    def build(self, name: str, args: list[Node]) -> Node:
        if name in NAMED:
            template, start = NAMED[name]
            names = {"a": args[0]}
            if "beta" in template:
                names["beta"] = parameter_node(next(self.unused_names))
                self.starts[names["beta"].name] = start
            return instantiate(template, names)
        if name in FAMILY:
            arguments, template = FAMILY[name]
            return instantiate(template, dict(zip(["a", *arguments.split()], args, strict=True)))
        if name in JOINS:
            return apply(name, *[*args, number(1)][:2])
        if name == "origin":
            return apply("sub", args[0], substitute(args[0], {X: number(0)}))
        if name == "clamp":
            return apply("min", apply("max", *args[:2]), args[2])
        if len(args) == 1:
            return apply(name, *args)
        return reduce(lambda left, right: apply(name, left, right), args)


def _leaf(word: str) -> Node | None:
    if word in CONSTANTS:
        return number(CONSTANTS[word])
    if _PARAMETER.fullmatch(word):
        return parameter_node(word)
    return X if word == "x" else None
