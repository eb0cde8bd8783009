"""The one table of operators. Parsing, printing, sampling, gradients and kernels all read it.

Templates call their operands `a` and `b` and the operator's own result `y`.
"""

from dataclasses import dataclass
from math import pi

EPS = 1e-6
MIN_WIDTH = 1e-3


@dataclass(frozen=True)
class Operator:
    """A row with `slopes` is a node of expressions; any other row is shorthand for its `form`."""

    name: str
    arity: int
    slopes: tuple[str, ...] = ()  # one per operand
    value: str = ""  # in a program's primitives; by default the primitive of the same name
    form: str = ""  # what a search builds, where that is more than the bare node
    sympy: str = ""  # in sympy's names; by default the function of the same name
    symbol: str = ""  # printed between the operands, or before a single one
    precedence: int = 0
    commutative: bool = False
    parity: str = ""  # "odd" or "even"
    explosive: bool = False  # its value or a slope can be infinite at moderate operands
    start: float = 1.0  # of the trainable `beta` in `form`
    searched: bool = True

    @property
    def call(self) -> str:
        return f"{self.name}({', '.join('ab'[: self.arity])})"


def _wins(comparison: str) -> str:
    return f"where({comparison}, 1, where(a == b, 0.5, 0))"  # a tie splits equally


def _join(name: str, value: str, slope: str) -> Operator:
    """0 left of -b, and a right of b. Between them it is b times `value`, as U runs from 0 to 1.

    The width is the size of b, so that no step of training can make it invalid.
    """
    width = f"max(abs(b), {MIN_WIDTH})"
    u = f"max(a*(0.5/{width}) + 0.5, 0)"
    slope = slope.replace("U", f"min({u}, 1)")
    sign = f"where(abs(b) > {MIN_WIDTH}, 1/b, 0)"
    shown = value.replace("U", "Min(Max((a + Abs(b))/(2*Abs(b)), 0), 1)")
    return Operator(
        name,
        2,
        (slope, f"(y - a*({slope}))*{sign}"),  # scaling a and b alike scales y
        value=f"where(a < {width}, {width}*({value.replace('U', u)}), a)",
        sympy=f"Abs(b)*({shown}) + Max(a - Abs(b), 0)",
        searched=False,
    )


_JOINS = (
    _join("smelu", "U**2", "U"),
    _join("quartic_smelu", "U**3*(2 - U)", "U*U*(3 - 2*U)"),
    _join("sine_smelu", f"U - sin({pi}*U)*{1 / pi}", f"sin({pi / 2}*U)**2"),
)

# (cos a - y)/a cancels near 0, where the series takes over.
_SINC_SLOPE = (
    "where(abs(a) < 0.3, a*(a*a*(1/30 + a*a*(a*a*(1/45360) - 1/840)) - 1/3), (cos(a) - y)/a)"
)

_ROWS = (
    Operator("identity", 1, form="a"),
    Operator("neg", 1, ("-1",), sympy="-a", symbol="-", precedence=3),
    Operator("abs", 1, ("where(a > 0, 1, where(a < 0, -1, 0))",), sympy="Abs(a)", parity="even"),
    Operator("square", 1, form="a**2"),
    Operator("cube", 1, form="a**3"),
    Operator("sqrt", 1, ("where(a == 0, 0, 0.5/y)",), explosive=True),
    Operator("scale", 1, form="beta*a"),
    Operator("shift", 1, form="a + beta"),
    Operator("log", 1, ("1/a",), form="log(abs(a) + eps)", explosive=True),
    Operator("exp", 1, ("y",), explosive=True),
    Operator("sin", 1, ("cos(a)",), parity="odd"),
    Operator("cos", 1, ("-sin(a)",), parity="even"),
    Operator("sinh", 1, ("cosh(a)",), explosive=True, parity="odd"),
    Operator("cosh", 1, ("sinh(a)",), explosive=True, parity="even"),
    Operator("tanh", 1, ("1 - y*y",), parity="odd"),
    Operator("asinh", 1, ("1/sqrt(1 + a*a)",), parity="odd"),
    Operator("atan", 1, ("1/(1 + a*a)",), parity="odd"),
    Operator("sinc", 1, (_SINC_SLOPE,), value="where(a == 0, 1, sin(a)/a)", parity="even"),
    Operator("relu", 1, ("where(a > 0, 1, 0)",), value="max(a, 0)", sympy="Max(a, 0)"),
    Operator("min0", 1, form="min(a, 0)"),
    Operator("sigmoid", 1, ("y*(1 - y)",)),
    Operator("softplus", 1, ("sigmoid(a)",), sympy="log(1 + exp(a))"),
    Operator("gauss", 1, form="exp(-a**2)"),
    Operator("erf", 1, ("1.1283791670955126*exp(-(a*a))",), parity="odd"),  # 2/sqrt(pi)
    Operator("constant", 1, form="beta"),
    Operator("add", 2, ("1", "1"), sympy="a + b", symbol=" + ", precedence=1, commutative=True),
    Operator("mul", 2, ("b", "a"), sympy="a*b", symbol="*", precedence=2, commutative=True),
    Operator("sub", 2, ("1", "-1"), sympy="a - b", symbol=" - ", precedence=1),
    Operator(
        "div",
        2,
        ("1/b", "-y/b"),
        form="a/(b + eps)",
        sympy="a/b",
        symbol="/",
        precedence=2,
        explosive=True,
    ),
    Operator("max", 2, (_wins("a > b"), _wins("a < b")), sympy="Max(a, b)", commutative=True),
    Operator("min", 2, (_wins("a < b"), _wins("a > b")), sympy="Min(a, b)", commutative=True),
    Operator("gate", 2, form="b*sigmoid(a)"),
    Operator("rbf", 2, form="exp(-beta*(a - b)**2)", commutative=True),
    Operator("laplace", 2, form="exp(-beta*abs(a - b))", commutative=True),
    Operator("mix", 2, form="beta*a + (1 - beta)*b", start=0.5),
    # For typed formulas and stable spellings only.
    Operator("expm1", 1, ("exp(a)",), sympy="exp(a) - 1", explosive=True, searched=False),
    Operator("log1p", 1, ("1/(1 + a)",), sympy="log(1 + a)", explosive=True, searched=False),
    Operator(
        "pow",
        2,
        ("b*a**(b - 1)", "where(y == 0, 0, y*log(a))"),
        sympy="a**b",
        symbol="^",
        precedence=4,
        explosive=True,
        searched=False,
    ),
    *_JOINS,
)

JOINS = tuple(row.name for row in _JOINS)
OPERATORS = {row.name: row for row in _ROWS}
UNARY = tuple(row.name for row in _ROWS if row.searched and row.arity == 1)
BINARY = tuple(row.name for row in _ROWS if row.searched and row.arity == 2)
