"""What a user's kind is made of, so that a resumed study can tell whether it has changed.

That is its code and the values that the code names, as this process holds them, and the files
of the user's modules that it imports, as the workers will read them. No path or address enters.
"""

import ast
import dis
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Final

import numpy as np

OURS: Final = {"abm", "viz", *sys.stdlib_module_names}
LIBRARY_FOLDERS: Final = {"site-packages", "dist-packages"}
# Where decorators keep the function: functools, Numba, properties and class methods.
WRAPPED: Final = ("__wrapped__", "py_func", "fget", "func", "__func__")


def fingerprint(kind: type) -> str:
    parts = _Parts(kind.__module__).of(kind)
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yield the names that a file may import as modules, inside its functions too."""
    with suppress(SyntaxError, ImportError):  # the worker that imports it will say so
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _specs(name: str) -> Iterator[ModuleSpec]:
    """Find a module and the packages above it, without running any of them."""
    first, *rest = name.split(".")
    if first in OURS or first in ("", "__main__"):
        return
    spec = (
        getattr(sys.modules[first], "__spec__", None) if first in sys.modules else find_spec(first)
    )
    while spec:
        yield spec
        folders = spec.submodule_search_locations
        spec = (
            PathFinder.find_spec(f"{spec.name}.{rest.pop(0)}", folders)
            if rest and folders
            else None
        )


class _Parts:
    """Walks from a kind to all that it uses, each thing once."""

    def __init__(self, home: str) -> None:
        self._home, self._files, self._seen = home, set[str](), dict[int, Any]()

    def _is_own(self, name: str | None) -> bool:
        file = getattr(sys.modules.get(name or ""), "__file__", None) or ""
        ours = (name or "").partition(".")[0] in OURS
        return name == self._home or not (ours or LIBRARY_FOLDERS & set(Path(file).parts))

    def of(self, item: Any) -> Iterator[str]:
        if item is os.environ:  # which differs from shell to shell
            return
        if isinstance(item, str | bytes | int | float | None):
            yield repr(item)
        elif isinstance(item, set | frozenset):  # whose order differs from process to process
            yield from sorted("".join(_Parts(self._home).of(each)) for each in item)
        elif isinstance(item, tuple):
            yield f"tuple {len(item)}"
            for each in item:
                yield from self.of(each)
        elif id(item) not in self._seen:
            self._seen[id(item)] = item  # held, so that its id is not used again
            yield from self._object(item)

    def _object(self, item: Any) -> Iterator[str]:
        if isinstance(item, ModuleType):
            yield from self._module(item.__name__)
        elif isinstance(item, type | FunctionType):
            yield item.__qualname__
            yield from self._module(item.__module__ or "")
            if self._is_own(item.__module__):
                yield from self._class(item) if isinstance(item, type) else self._function(item)
        elif isinstance(item, Mapping | list):
            yield from self.of(tuple(item.items() if isinstance(item, Mapping) else item))
        elif hasattr(item, "__array__"):
            array = np.asarray(item.detach() if hasattr(item, "detach") else item)  # PyTorch's
            yield f"{array.dtype} {array.shape}"
            if array.dtype.hasobject:
                yield from self.of(array.tolist())
            else:
                yield hashlib.sha256(array.tobytes()).hexdigest()
        elif inner := [getattr(item, name) for name in WRAPPED if hasattr(item, name)]:
            yield from self.of((*inner, getattr(item, "args", ()), getattr(item, "keywords", ())))
        elif self._is_own(type(item).__module__) and hasattr(item, "__dict__"):
            yield from self.of((type(item), vars(item)))
        else:
            yield re.sub(r"0x[0-9a-fA-F]+", "", repr(item))

    def _class(self, item: type) -> Iterator[str]:
        for name, member in list(vars(item).items()):  # reading one may add another
            # From Python 3.14 the annotations are a function, which holds pydantic's ids.
            is_method = inspect.isfunction(member) and not name.startswith("__annotate")
            if is_method or not name.startswith("__"):
                yield from self.of((name, member))
        yield from self.of(item.__bases__)

    def _function(self, function: FunctionType) -> Iterator[str]:
        names: dict[str, None] = {}
        for code in _codes(function.__code__):
            constants = tuple(each for each in code.co_consts if not isinstance(each, CodeType))
            yield from self.of((code.co_code, code.co_names, constants))
            names |= dict.fromkeys(code.co_names)
            for step in dis.get_instructions(code):
                if step.opname == "IMPORT_NAME" and step.argval:
                    yield from self._module(step.argval)
        yield from self.of((function.__defaults__, function.__kwdefaults__))
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a cell that is not filled yet
                yield from self.of(cell.cell_contents)
        spaces = [function.__globals__]
        for space in spaces:  # grows by each helper whose attributes the code may name
            for value in [space[name] for name in names if name in space and name[:2] != "__"]:
                yield from self.of(value)
                is_helper = isinstance(value, ModuleType) and self._is_own(value.__name__)
                if is_helper and all(vars(value) is not each for each in spaces):
                    spaces.append(vars(value))

    def _module(self, name: str) -> Iterator[str]:
        """Yield a module's file, and those that it imports. Installed libraries are left out."""
        for spec in _specs(name):
            if not spec.has_location or (path := str(spec.origin)) in self._files:
                continue
            self._files.add(path)
            if LIBRARY_FOLDERS & set(Path(path).parts) and spec.name != self._home:
                continue
            with suppress(OSError):
                source = Path(path).read_bytes()
                yield hashlib.sha256(source).hexdigest()
                for imported in _imports(source, spec.parent) if path.endswith(".py") else ():
                    yield from self._module(imported)
