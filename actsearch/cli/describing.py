"""The `space` and `show` commands."""

from argparse import Namespace
from dataclasses import asdict

from actsearch.report import text
from actsearch.report.shapes import in_terminal
from actsearch.space.census import census
from actsearch.space.identity import identity
from actsearch.space.operators import BINARY, UNARY
from actsearch.space.parser import parse
from actsearch.space.piecewise import make_space
from actsearch.space.properties import known_as, properties
from actsearch.space.screen import screen
from actsearch.space.vocabulary import chosen


def space(args: Namespace) -> tuple[object, str]:
    unary, binary = (
        o if o is not None else t for o, t in ((args.unary, UNARY), (args.binary, BINARY))
    )
    unary, binary, units = chosen(unary, UNARY), chosen(binary, BINARY), args.units or 1
    count = census(make_space(args.space or "units", units, unary, binary))
    shown = {"spellings": f"{count.spellings:,}"}
    for reason, number in sorted(count.screened.items()):
        sampled = f"about {number / count.examined:.0%}, in a sample of {count.examined:,}"
        shown[reason] = sampled if count.distinct is None else f"{number:,}"
    counted = count.distinct is not None
    shown["distinct"] = (
        f"{count.distinct:,} trainable functions" if counted else "too many to count"
    )
    data = {"units": units, "unary": unary, "binary": binary} | asdict(count)
    return data, text.fields(shown)


def show(args: Namespace) -> tuple[object, str]:
    expression = parse(args.formula)
    other = None if args.same_as is None else parse(args.same_as)
    from actsearch.space.symbolic import symbolic  # after parsing, so that a typo fails at once

    reason, forms, shape = screen(expression), symbolic(expression), properties(expression)
    written = asdict(forms) if forms else dict.fromkeys(("simplified", "derivative", "latex"))
    names, same = known_as(expression), other and identity(other) == identity(expression)
    data = {
        "formula": expression.text,
        **written,
        "parameters": dict(zip(expression.parameters, expression.starts, strict=True)),
        "trainable": reason is None,
        "screened": reason,
        "properties": shape,
        "equivalents": names,
        "same": same,
    }
    numbers = {name: value for name, value in shape.items() if not isinstance(value, bool)}
    shown = {
        "formula": expression.text,
        **(written if forms else {"simplified": "(too large, or undefined)"}),
        "trainable": f"no: {reason}" if reason else "yes",
        "shape": ", ".join(name for name, value in shape.items() if value is True),
        **{
            k.replace("_", " "): "not finite" if v is None else f"{v:.4g}"
            for k, v in numbers.items()
        },
        "known as": ", ".join(names),
        "same": other and f"{'the same function as' if same else 'differs from'} {other}",
    }
    return data, f"{text.fields(shown)}\n\n{in_terminal(expression)}".rstrip()
