"""The four sweeps over memory that make up a fused site, as programs that any backend compiles.

Forward: `moments`, then `activate`. Backward: `differentiate`, then `unnormalize`. Only the
middle two depend on the candidate. Tensors are [rows, channels], as channels-last images are.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from actsearch.space.expression import Expression
from actsearch.space.lowering import Lowered
from actsearch.space.program import Builder, Program, Value

EPSILON = 1e-5  # both as in torch's BatchNorm
MOMENTUM = 0.1

Expansions = Mapping[str, Callable[..., Value]]
Role = Literal["stream", "first", "channel", "sum", "rows"]

# An operand's role follows from its name. Any other name is one float32 per channel.
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("x", "skip", "total", "y", "dy", "dy2", "dz", "dtotal", "dx"), "stream"),
    **dict.fromkeys(("first_x", "first_skip"), "first"),  # the first row of a stream
    "rows": "rows",  # the number of rows, which the backend supplies
}


def role(name: str) -> Role:
    """Outputs called `sum_…` are summed over the rows; as inputs they are plain channels."""
    return "sum" if name.startswith("sum_") else _ROLES.get(name, "channel")


class Form(NamedTuple):
    """What surrounds the activation at a site."""

    norm: Literal["batch", "running", "none"]
    skip: Literal["before", "after", "none"]  # where the residual is added, relative to the norm
    coarse: bool = False  # whether shorter polynomials will do: see `elementary`


def moments(b: Builder, form: Form) -> dict[str, Value]:
    """Sums about the first row: those about 0 lose the variance when the mean is large."""
    x, origin = b.input("x"), b.input("first_x")
    outputs = {}
    if form.skip == "before":
        outputs["total"] = x = _stored_sum(x, b.input("skip"))
        origin = _stored_sum(origin, b.input("first_skip"))
    offset = x - origin
    return outputs | {"origin": origin, "sum_offset": offset, "sum_square": offset * offset}


def activate(b: Builder, form: Form, expression: Expression) -> dict[str, Value]:
    x, outputs = b.input("x"), {}
    if form.norm == "batch":
        rows = b.input("rows")
        offset = b.input("sum_offset") / rows
        variance = (b.input("sum_square") / rows - offset * offset).call("max", 0)
        mean = b.input("origin") + offset
        unbiased = variance * rows / (rows - 1).call("max", 1)
        for name, current in (("running_mean", mean), ("running_var", unbiased)):
            outputs[name] = b.input(name) + MOMENTUM * (current - b.input(name))
    else:
        mean, variance = b.input("running_mean"), b.input("running_var")
        if form.skip == "before":
            outputs["total"] = x = _stored_sum(x, b.input("skip"))
    precision = 1 / (variance + EPSILON).call("sqrt")
    if form.norm == "batch":
        outputs |= {"mean": mean, "precision": precision}
    return outputs | {"y": Lowered(expression, _preactivation(form, x, mean, precision)).value}


def differentiate(b: Builder, form: Form, expression: Expression) -> dict[str, Value]:
    """Recompute the pre-activation z, and take the gradient back to it and to the parameters."""
    x, mean, precision, dy = map(b.input, ("x", "mean", "precision", "dy"))
    if form.skip == "after":
        dy += b.input("dy2")  # the output also was the next block's residual
    slopes = Lowered(expression, _preactivation(form, x, mean, precision)).slopes()
    dz = dy * slopes["x"]
    outputs = {"dz": dz} | {f"sum_{name}": dy * slopes[name] for name in expression.parameters}
    if form.norm == "batch":
        outputs |= {"sum_bias": dz, "sum_weight": dz * ((x - mean) * precision)}
    return outputs


def unnormalize(b: Builder, form: Form) -> dict[str, Value]:
    """BatchNorm's input gradient."""
    rows, precision = b.input("rows"), b.input("precision")
    tilt = (b.input("x") - b.input("mean")) * (precision * b.input("sum_weight") / rows)
    dx = (b.input("dz") - b.input("sum_bias") / rows - tilt) * (precision * b.input("weight"))
    return {"dx": dx + b.input("dtotal") if form.skip == "before" else dx}


def _stored_sum(x: Value, skip: Value) -> Value:
    return (x + skip).call("narrow")  # rounded as it will be in memory, so that passes agree


def _preactivation(form: Form, x: Value, mean: Value, precision: Value) -> Value:
    b = x.builder
    if form.norm != "none":
        x = (x - mean).call("fma", precision * b.input("weight"), b.input("bias"))
    return x + b.input("skip") if form.skip == "after" else x


@dataclass(frozen=True)
class Pass:
    """A pass, with all that is the same for every row taken out of the loop over rows."""

    prologue: Program  # per channel; its outputs are results, or `hoisted` inputs of the body
    body: Program
    hoisted: tuple[str, ...]

    @property
    def inputs(self) -> list[str]:
        steps = (*self.prologue.steps, *self.body.steps)
        names = dict.fromkeys(step.leaf for step in steps if step.op == "input")
        return [name for name in names if name not in self.hoisted]

    @property
    def outputs(self) -> list[str]:
        outputs = (*self.prologue.outputs, *self.body.outputs)
        return [name for name, _ in outputs if name not in self.hoisted]

    @property
    def sums(self) -> list[str]:
        return [name for name in self.outputs if role(name) == "sum"]


def trace(define: Callable[..., dict[str, Value]], args: tuple, expansions: Expansions) -> Pass:
    builder = Builder(expansions)
    program = builder.finish(define(builder, *args))
    prologue, body = Builder(), Builder()
    fixed: dict[int, Value] = {}  # the steps that no stream reaches, in the prologue
    varying: dict[int, Value] = {}
    hoisted: dict[str, Value] = {}

    def in_body(index: int) -> Value:
        op, operands, leaf = program.steps[index]
        if index in varying:
            return varying[index]
        if op == "number":
            return body.number(leaf)
        if op in ("lt", "gt", "eq"):  # only numbers are handed over
            return body.apply(op, *map(in_body, operands))
        hoisted[f"fixed{index}"] = fixed[index]
        return body.input(f"fixed{index}")

    for index, (op, operands, leaf) in enumerate(program.steps):
        if op == "input" and role(leaf) == "stream":
            varying[index] = body.input(leaf)
        elif op in ("input", "number"):
            fixed[index] = prologue.input(leaf) if op == "input" else prologue.number(leaf)
        elif all(operand in fixed for operand in operands):
            fixed[index] = prologue.apply(op, *(fixed[operand] for operand in operands))
        else:
            varying[index] = body.apply(op, *map(in_body, operands))
    per_row = {name: in_body(i) for name, i in program.outputs if role(name) != "channel"}
    per_channel = {name: fixed[i] for name, i in program.outputs if role(name) == "channel"}
    return Pass(prologue.finish(per_channel | hoisted), body.finish(per_row), tuple(hoisted))
