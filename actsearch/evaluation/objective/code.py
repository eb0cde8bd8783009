"""An objective's code: one hash of all that it reaches, and a copy for the workers.

A script or notebook is followed from the objective through the functions, classes and values that
it names, so editing the rest changes nothing. An imported module of the user's counts whole.
"""

import ast
import dis
import functools
import hashlib
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import torch

from actsearch.errors import InputError
from actsearch.evaluation.objective.modules import Copies, Source, own_sources

_CACHED = type(functools.cache(len))
_INCIDENTAL = {"__module__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}


@dataclass(frozen=True)
class Code:
    hash: str
    pickled: bytes
    sources: dict[str, Source]
    lines: dict[str, list[str]]  # by file; for tracebacks and for `replace_activations`

    def install(self) -> None:
        Copies(self.sources).install()
        for file, lines in self.lines.items():
            linecache.cache[file] = 0, None, lines, file

    def load(self) -> Callable:
        return pickle.loads(self.pickled)


def capture(objective: Callable) -> Code:
    digest, buffer = hashlib.sha256(), io.BytesIO()
    hasher = _Hasher(SimpleNamespace(write=digest.update))
    try:
        _Packer(buffer).dump(objective)
        hasher.dump(objective)
        sources = own_sources(hasher.modules)
    except (pickle.PicklingError, TypeError, RuntimeError, SyntaxError) as error:
        raise InputError(
            f"the objective cannot be sent to a worker ({error}); create such things inside it"
        ) from None
    for name, source in sources.items():
        digest.update(f"{name} {ast.dump(ast.parse(source.text))}".encode())
    lines = {file: linecache.getlines(file) for file in hasher.files}
    lines |= {
        source.path: source.text.splitlines(True) for source in sources.values() if source.path
    }
    return Code(digest.hexdigest(), buffer.getvalue(), sources, lines)


def _is_importable(thing: Any) -> bool:
    module = sys.modules.get(name := getattr(thing, "__module__", None) or "")
    path = thing.__qualname__.split(".")
    found = functools.reduce(lambda within, part: getattr(within, part, None), path, module)
    return name != "__main__" and found is thing


def _cached(function: Callable, parameters: dict) -> Callable:
    return functools.lru_cache(**parameters)(function)


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # cloudpickle drops the file's name, and so the source
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, _CACHED) and not _is_importable(obj):  # pickle knows it by name only
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


class _Hasher(_Packer):
    """Writes what is the same in every process: no address, line number or order of a set."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=4)
        self.modules: set[str] = set()
        self.files: set[str] = set()
        self._seen: dict[Any, int] = {}

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, str):
            return obj.encode(errors="backslashreplace")  # equal strings may or may not be one
        if isinstance(obj, set | frozenset):
            return sorted(obj, key=repr)
        if isinstance(obj, torch.Tensor) and obj.layout == torch.strided:
            content = obj.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
            return [str(obj.dtype), *obj.shape, hashlib.sha256(content.data).hexdigest()]
        if isinstance(obj, ModuleType):
            self.modules.add(obj.__name__)
            # `import mine.models` binds only the package.
            self.modules.update(name for name in sys.modules if name.startswith(f"{obj.__name__}."))
            return [obj.__name__]
        if isinstance(obj, FunctionType | type | _CACHED):
            return self._definition(obj)
        return None

    def _definition(self, obj: Any) -> Any:
        if obj in self._seen:
            return self._seen[obj]
        self._seen[obj] = len(self._seen)
        if _is_importable(obj) or obj.__module__ == "builtins":
            self.modules.add(obj.__module__)
            # What a notebook has imported can be older than the file.
            loaded = isinstance(obj, FunctionType) and own_sources([obj.__module__])
            return [
                obj.__module__,
                obj.__qualname__,
                (loaded and _instructions(obj.__code__)) or "",
            ]
        if isinstance(obj, type):
            members = {k: v for k, v in vars(obj).items() if k not in _INCIDENTAL}
            return [obj.__name__, list(obj.__bases__), sorted(members.items())]
        if not isinstance(obj, FunctionType):
            return [obj.__wrapped__]
        self.files.add(obj.__code__.co_filename)
        named = {}
        for code in _nested(obj.__code__):
            for op in dis.get_instructions(code):
                if op.opname == "IMPORT_NAME":
                    self.modules.update(f"{op.argval}.{name}" for name in code.co_names)
                elif op.opname in ("LOAD_GLOBAL", "LOAD_NAME") and op.argval in obj.__globals__:
                    named[op.argval] = obj.__globals__[op.argval]
        named = {k: v for k, v in named.items() if k not in ("__name__", "__file__")}
        cells = [cell.cell_contents for cell in obj.__closure__ or ()]
        defaults = list(obj.__defaults__ or ()), obj.__kwdefaults__
        return [_instructions(obj.__code__), named, cells, *defaults]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(outer: CodeType) -> str:
    def shown(constant: Any) -> Any:
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant

    parts = []
    for code in _nested(outer):
        constants = [shown(c) for c in code.co_consts if not isinstance(c, CodeType)]
        names = code.co_names, code.co_varnames, code.co_freevars
        parts.append((code.co_code, code.co_exceptiontable, names, constants))
    return repr(parts)
