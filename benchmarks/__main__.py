"""Run every benchmark, or those named: python -m benchmarks [NAME]..."""

import importlib
import pkgutil
import sys

import benchmarks

modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
names = [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]
for name in sys.argv[1:] or names:
    if name not in names:
        sys.exit(f"there is no benchmark {name!r}; use one of {', '.join(names)}")
    module = importlib.import_module(f"benchmarks.bench_{name}")
    print(f"\n## {name}: {module.__doc__}\n", flush=True)
    module.main()
