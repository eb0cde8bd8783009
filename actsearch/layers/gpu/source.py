"""A pass as the source of a Triton kernel.

As on the CPU, the tensor is viewed as rows of one `period`, a multiple of the channel count and
of the tile's width. So one compiled kernel serves every channel count, with whole cache lines.
"""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from actsearch.layers.passes import Pass, role

TILE_ROWS, TILE_COLUMNS = 32, 64

_BITS = "{}.to(tl.int32, bitcast=True)"
_POWER_OF_TWO = "(({} + 127) << 23).to(tl.float32, bitcast=True)"
_WHOLE = "{1}.to(tl.int32)"
_PRIMITIVES = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "reciprocal": "1.0 / {}",
    "neg": "-{}",
    "lt": "{} < {}",
    "gt": "{} > {}",
    "eq": "{} == {}",
    "fma": "tl.fma({}, {}, {})",
    "where": "tl.where({}, {}, {})",
    "abs": "tl.abs({})",
    "sqrt": "tl.sqrt({})",
    "exp": "tl.exp({})",
    "rint": "tl.floor({} + 0.5)",
    "max": "tl.maximum({}, {}, propagate_nan=tl.PropagateNan.ALL)",
    "min": "tl.minimum({}, {}, propagate_nan=tl.PropagateNan.ALL)",
    "copysign": "tl.where({1} < 0, -tl.abs({0}), tl.abs({0}))",
    "exponent": f"((({_BITS} >> 23) & 255) - 127).to(tl.float32)",
    # Two factors, as 2^n alone may not be a float.
    "ldexp": " * ".join(
        ["{0}", *(_POWER_OF_TWO.format(f"(({_WHOLE} + {odd}) >> 1)") for odd in (0, 1))]
    ),
    "narrow": "{}.to(x.dtype.element_ty).to(tl.float32)",
}


def pointers(work: Pass) -> list[str]:
    """The kernel takes these, then `partial_sums` [row tiles, sums, period], then three sizes."""
    names = [*work.inputs, *(name for name in work.outputs if role(name) != "sum"), "x"]
    return [name for name in dict.fromkeys(names) if name != "rows"]


def source(work: Pass) -> str:
    lines = [
        f"def kernel({', '.join(pointers(work))}, partial_sums, size, channels, period):",
        f"column = tl.program_id(1) * {TILE_COLUMNS} + tl.arange(0, {TILE_COLUMNS})[None, :]",
        f"row = tl.program_id(0) * {TILE_ROWS} + tl.arange(0, {TILE_ROWS})[:, None]",
        "index = row * period + column",
        "inside = index < size",
        "channel = column % channels",
    ]
    numbers = count()

    def let(template: str, *args: str) -> str:
        name = f"v{next(numbers)}"
        lines.append(f"{name} = {template.format(*args)}")
        return name

    def number(value: float) -> str:
        with np.errstate(over="ignore"):  # by its bits, which spell NaN and infinity too
            bits = np.float32(value).view(np.int32)
        return let(f"tl.full((1, 1), {bits}, tl.int32).to(tl.float32, bitcast=True)")

    def load(name: str) -> str:
        if name == "rows":
            return let("(tl.zeros((1, 1), tl.int32) + size // channels).to(tl.float32)")
        place = "index, inside, 0.0" if role(name) == "stream" else "channel"
        return let(f"tl.load({name} + {place}).to(tl.float32)")

    primitives: dict[str, Callable[..., str]] = {k: partial(let, v) for k, v in _PRIMITIVES.items()}
    values = {name: load(name) for name in work.inputs}
    fixed = work.prologue.run(values, primitives, number)
    results = fixed | work.body.run(values | fixed, primitives, number)
    for name in work.outputs:
        value = results[name]
        if role(name) == "stream":
            lines.append(f"tl.store({name} + index, {value}, inside)")
        elif role(name) == "channel":
            first = "tl.program_id(0) * period + column < channels"
            # Running statistics change in place, so no warp may write before all have read.
            lines += ["tl.debug_barrier()", f"tl.store({name} + column, {value}, {first})"]
        else:  # partial sums, not atomic adds, whose order would change from run to run
            slot = f"(tl.program_id(0) * {len(work.sums)} + {work.sums.index(name)}) * period"
            total = f"tl.sum(tl.where(inside, {value}, 0.0), 0, keep_dims=True)"
            lines.append(f"tl.store(partial_sums + {slot} + column, {total})")
    return "\n    ".join(lines) + "\n"
