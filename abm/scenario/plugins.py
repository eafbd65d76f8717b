"""Python files of the user's own kinds. Only the user names one: a scenario never does."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Final

from abm.scenario.errors import InputError
from abm.scenario.fields import is_file, typed_path

PLUGIN_PREFIX: Final = "skycover_plugin_"  # of the names of their modules


def load_plugin(path: str | Path) -> None:
    """Run a file, once, so that the kinds in it enter the registry."""
    file = typed_path(path).resolve()
    name = f"{PLUGIN_PREFIX}{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, file) if is_file(file) else None
    if not (spec and spec.loader):
        raise InputError("no such Python file; give --plugin a file that ends in .py", source=path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
