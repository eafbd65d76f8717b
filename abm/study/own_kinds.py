"""The user's own kinds, sent to workers that may not be able to import them."""

import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import Any

import cloudpickle

from abm.scenario import KINDS, InputError, Scenario


def own_kinds(scenario: Scenario) -> list[Any]:
    kinds = [KINDS[family][settings.kind] for family, settings in scenario.kinds.items()]
    return [kind for kind in kinds if _own_classes(kind)]


def _own_classes(kind: type) -> list[type]:
    """Return the kind and its bases, as far as they are the user's."""
    ours = {"abm", *sys.stdlib_module_names}
    return [each for each in kind.__mro__ if each.__module__.partition(".")[0] not in ours]


@cache
def source_of(kind: type) -> str:
    """Return a kind's code: its whole file, or in a script or a notebook, just its methods."""
    sources = []
    for each in _own_classes(kind):
        methods = [member for member in vars(each).values() if inspect.isfunction(member)]
        module = None if each.__module__ == "__main__" else sys.modules.get(each.__module__)
        for part in [module] if module else methods:
            with suppress(OSError, TypeError):  # typed at a prompt, and so without a source
                sources.append(inspect.getsource(part))
    return "".join(sources)


class _Pickler(cloudpickle.Pickler):
    """Keeps the names and the lines of the code's files, so that a traceback can show them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.lines: dict[str, list[str]] = {}

    def reducer_override(self, item: Any) -> Any:
        if not isinstance(item, CodeType):
            return super().reducer_override(item)
        self.lines[item.co_filename] = linecache.getlines(item.co_filename)
        return marshal.loads, (marshal.dumps(item),)


def send(kinds: Collection[Any]) -> bytes:
    """Return the classes with their code, and all that it uses of their own modules."""
    names = {each.__module__ for kind in kinds for each in _own_classes(kind)}
    names = (names & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
    pickler = _Pickler(file := io.BytesIO())
    for name in names:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        pickler.dump((list(kinds), pickler.lines))  # the lines are known by the time of their turn
    except (TypeError, RuntimeError, pickle.PicklingError) as error:
        problem = f"your own kinds cannot be sent to a worker ({error})"
        raise InputError(f"{problem}; make that object in the kind's setup()") from None
    finally:
        for name in names:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return file.getvalue()


def receive(sent: bytes) -> list[Any]:
    kinds, sources = pickle.loads(sent)
    for name, lines in sources.items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    return kinds
