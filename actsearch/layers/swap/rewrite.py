"""Redirect calls such as `F.relu(x)` in a module's methods to a submodule.

The method is compiled again from its source, into a subclass that only the edited modules have.
Unlike a trace, this keeps every branch, in training and in evaluation.
"""

import ast
import inspect
import itertools
import linecache
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from torch import nn

from actsearch.layers.swap.watch import Call


class Edit(NamedTuple):
    base: type  # the class that defines the method
    method: str
    number: int  # among the method's calls
    on_tensor: bool  # x.relu(), as against F.relu(x)
    attribute: str = ""


def locate(call: Call) -> Edit | str:
    """The edit that would redirect the call, or why there is none."""
    for base in type(call.owner).__mro__:
        for name, member in vars(base).items():
            if inspect.isfunction(member) and inspect.unwrap(member).__code__ is call.code:
                if not (definition := _definition(call.code)):
                    return "its source is not available"
                positions = itertools.islice(call.code.co_positions(), call.offset // 2, None)
                _, line, _, column = next(positions)
                for index, node in enumerate(_calls(definition)):
                    if (node.end_lineno, node.end_col_offset) == (line, column):
                        on_tensor = call.method and not node.args
                        return Edit(base, name, index, on_tensor)
                return "its source has changed since it was imported"
    return f"it is called in {call.code.co_qualname}, which is not a method of the module"


def redirect(module: nn.Module, edits: tuple[Edit, ...]) -> None:
    original: type = type(module)
    module.__class__ = _edited(original, edits)


@cache
def _edited(original: type, edits: tuple[Edit, ...]) -> type:
    def reduce(self: nn.Module, protocol: int) -> tuple:
        return _blank, (original, edits), self.__getstate__()

    # Each patch comes just before its base in the order of classes, so super() finds it too.
    patches = []
    for base in (base for base in original.__mro__ if any(edit.base is base for edit in edits)):
        names = {edit.method for edit in edits if edit.base is base}
        methods = {
            name: _method(base, name, [e for e in edits if (e.base, e.method) == (base, name)])
            for name in names
        }
        patches.append(type(base.__name__, (base,), methods))
    bases = patches if issubclass(patches[0], original) else [original, *patches]
    members = {"__reduce_ex__": reduce, "__module__": original.__module__}
    return type(original.__name__, tuple(bases), members)


def _blank(original: type, edits: tuple[Edit, ...]) -> Any:
    return object.__new__(_edited(original, edits))


def _method(base: type, name: str, edits: list[Edit]) -> Callable:
    function = inspect.unwrap(vars(base)[name])
    if not (definition := _definition(code := function.__code__)):
        raise RuntimeError(f"the source of {code.co_qualname} is needed to swap its activations")
    calls, own = _calls(definition), ast.Name(code.co_varnames[0], ast.Load())
    for edit in edits:
        node: Any = calls[edit.number]
        named = [keyword.value for keyword in node.keywords if keyword.arg == "input"]
        node.args = [node.func.value] if edit.on_tensor else [*node.args, *named][:1]
        node.func, node.keywords = ast.Attribute(own, edit.attribute, ast.Load()), []

    # Within a class of the same name and a scope with the same cells, as it was compiled before.
    cells = ", ".join(cell for cell in code.co_freevars if cell != "__class__")
    scope: Any = ast.parse(f"def scope({cells}):\n class {_identifier(base)}: pass")
    scope.body[0].body[0].body = [definition]
    new = compile(ast.fix_missing_locations(scope), code.co_filename, "exec", dont_inherit=True)
    for inner in ("scope", _identifier(base), definition.name):
        new = next(c for c in new.co_consts if isinstance(c, CodeType) and c.co_name == inner)
    closure = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells_kept = tuple(closure[cell] for cell in new.co_freevars)
    method = FunctionType(new, function.__globals__, name, function.__defaults__, cells_kept)
    method.__kwdefaults__, method.__annotations__ = (
        function.__kwdefaults__,
        function.__annotations__,
    )
    for decorator in reversed(definition.decorator_list):
        expression = compile(ast.Expression(decorator), code.co_filename, "eval")
        method = eval(expression, function.__globals__, dict(vars(base)))(method)
    return method


def _identifier(base: type) -> str:
    return base.__name__ if base.__name__.isidentifier() else "Module"


def _definition(code: CodeType) -> ast.FunctionDef | None:
    for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            if first == code.co_firstlineno:
                return node
    return None


def _calls(definition: ast.FunctionDef) -> list[ast.Call]:
    return [node for node in ast.walk(definition) if isinstance(node, ast.Call)]
