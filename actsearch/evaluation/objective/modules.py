"""A user's own modules, as against installed ones: find their sources, and import from a copy."""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

_INSTALLED = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[2])


class Source(NamedTuple):
    path: str | None  # None for a package that is only a folder
    text: str
    folders: list[str] | None  # of a package


def own_sources(names: Iterable[str]) -> dict[str, Source]:
    """Those of the named modules that are the user's own, and all such that they import."""
    found: dict[str, Source | None] = {}

    def visit(name: str) -> Source | None:
        if name not in found:
            parent = name.rpartition(".")[0]
            package = visit(parent) if parent else None
            if name not in found:  # the package may have imported it
                found[name] = source = _read(name, package) if package or not parent else None
                for imported in _imports(name, source) if source else ():
                    visit(imported)
        return found[name]

    for name in names:
        visit(name)
    return {name: source for name, source in sorted(found.items()) if source}


def _read(name: str, package: Source | None) -> Source | None:
    try:
        if package:
            spec = PathFinder.find_spec(name, package.folders) if package.folders else None
        else:
            spec = None if name == "__main__" else importlib.util.find_spec(name)
    except (ValueError, KeyError):  # it was made at run time
        return None
    if not spec:
        return None
    folders = spec.submodule_search_locations and list(spec.submodule_search_locations)
    path = Path(spec.origin or (folders or [""])[0]).resolve()
    if {"site-packages", "dist-packages"} & set(path.parts):
        return None
    if any(path.is_relative_to(folder) for folder in _INSTALLED):
        return None
    if path.suffix == ".py":
        return Source(str(path), importlib.util.decode_source(path.read_bytes()), folders)
    return Source(None, "", folders) if folders else None


def _imports(name: str, source: Source) -> Iterable[str]:
    package = name if source.folders else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(source.text, source.path or name)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


class Copies(MetaPathFinder, Loader):
    """So that a worker runs the code that was hashed, on any node and whatever is edited later."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self._sources = sources

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (source := self._sources.get(fullname)):
            return None
        spec = ModuleSpec(fullname, self, origin=source.path)
        spec.submodule_search_locations, spec.has_location = source.folders, bool(source.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        exec(compile(source.text, source.path or "", "exec", dont_inherit=True), vars(module))
