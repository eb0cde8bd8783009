"""Respell the parts of an expression that overflow or cancel where the function does not."""

from actsearch.space.node import Node, apply, fold, number

_ONE = number(1)


def stabilize(root: Node) -> Node:
    return fold(root, lambda node, args: _respell(apply(node.op, *args)) if args else node)


def _added_to_one(node: Node) -> Node | None:
    if node.op != "add" or _ONE not in node.args:
        return None
    return node.args[1] if node.args[0] is _ONE else node.args[0]


def _negated(node: Node) -> Node:
    return node.args[0] if node.op == "neg" else apply("neg", node)


def _respell(node: Node) -> Node:
    first, last = node.args[0], node.args[-1]
    addend = _added_to_one(last)
    if node.op == "log" and addend:
        return _respell(apply("log1p", addend))
    if node.op == "log1p" and first.op == "exp":
        return apply("softplus", *first.args)
    if node.op == "log" and first.op == "sigmoid":
        return _negated(apply("softplus", _negated(*first.args)))
    if node.op == "sub" and first.op == "exp" and last is _ONE:
        return apply("expm1", *first.args)
    if node.op == "div" and addend and addend.op == "exp":
        if first is addend:
            return apply("sigmoid", *addend.args)
        return apply("mul", first, apply("sigmoid", _negated(*addend.args)))
    return node
