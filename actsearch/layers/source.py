"""An expression as the source of functions in ordinary torch operations.

The plain path runs this text, and `export` writes it to a file. It holds only generated names and
the parser's parameter names.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from actsearch.space.expression import Expression
from actsearch.space.lowering import Lowered, slope_program
from actsearch.space.operators import MIN_WIDTH
from actsearch.space.program import Builder, Program

_SIGNS = {
    "lt": ("<", 0),
    "gt": (">", 0),
    "eq": ("==", 0),
    "add": ("+", 1),
    "sub": ("-", 1),
    "mul": ("*", 2),
    "div": ("/", 2),
}
_CALLS = {
    "max": "torch.maximum({}, {})",
    "min": "torch.minimum({}, {})",
    "softplus": "torch.nn.functional.softplus({}, threshold=40)",
}
_NEGATION, _ATOM = 3, 4
_WIDTH = 44  # a longer term gets a line of its own


class _Term(NamedTuple):
    text: str
    precedence: int = _ATOM
    kind: int = 2  # 0 is a Python number, 1 a tensor of parameters, 2 a tensor of x's shape

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"

    @property
    def tensor(self) -> str:
        return self.text if self.kind else f"x.new_full((), {self.text})"


def value_source(expression: Expression, native: Sequence[str] = ()) -> str:
    """Defines `formula(x, *parameters)`, whose result is never x itself and has x's shape."""
    builder = Builder()
    # Torch's own relu has the slope 0 at 0, which max(x, 0) does not.
    value = Lowered(expression, builder.input("x"), ("relu", *native)).value
    lines, [y] = _statements(builder.finish({"y": value}))
    whole = y.text if y.kind == 2 else f"torch.zeros_like(x) + {y.within(2)}"
    return _function("formula", expression, lines, "x.clone()" if whole == "x" else whole)


def slope_source(expression: Expression) -> str:
    """Defines `slopes(x, *parameters)`: by x and by each parameter, as numbers or tensors."""
    lines, slopes = _statements(slope_program(expression))
    return _function("slopes", expression, lines, f"[{', '.join(term.text for term in slopes)}]")


def compiled(source: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {"torch": torch, "__name__": __name__}
    exec(compile(source, "<actsearch formula>", "exec"), namespace)
    return namespace.popitem()[1]


def _function(name: str, expression: Expression, lines: Sequence[str], result: str) -> str:
    header = f"def {name}({', '.join(('x', *expression.parameters))}):"
    return "\n    ".join([header, *lines, f"return {result}"]) + "\n"


def _statements(program: Program) -> tuple[list[str], list[_Term]]:
    results = [index for _, index in program.outputs]
    uses = Counter([*results, *(arg for step in program.steps for arg in step.args)])
    lines: list[str] = []
    terms: list[_Term] = []
    for index, (op, args, leaf) in enumerate(program.steps):
        term = _term(op, [terms[arg] for arg in args], leaf)
        if args and (uses[index] > 1 or (len(term.text) > _WIDTH and index not in results)):
            lines.append(f"{(name := f't{len(lines) + 1}')} = {term.text}")
            term = _Term(name, kind=term.kind)
        terms.append(term)
    return lines, [terms[index] for index in results]


def _term(op: str, args: list[_Term], leaf: Any) -> _Term:
    if op == "input":
        return _Term(leaf, kind=2 if leaf == "x" else 1)
    if op == "number":
        text = repr(leaf) if math.isfinite(leaf) else f'float("{leaf}")'
        return _Term(text, _NEGATION if text.startswith("-") else _ATOM, 0)
    kind = max(arg.kind for arg in args)
    if op == "neg":
        return _Term(f"-{args[0].within(_ATOM)}", _NEGATION, kind)
    if op in _SIGNS:
        sign, precedence = _SIGNS[op]
        text = f"{args[0].within(precedence)} {sign} {args[1].within(precedence + 1)}"
        return _Term(text, precedence, kind)
    if op == "smelu":  # only where the caller defines it
        width = f"{args[1].within(_ATOM)}.abs().clamp(min={MIN_WIDTH})"
        return _Term(f"smelu({args[0].text}, {width if args[1].kind else args[1].text})")
    template = _CALLS.get(op, f"torch.{op}({', '.join(['{}'] * len(args))})")
    return _Term(template.format(*(arg.tensor for arg in args)), _ATOM, kind)
