"""Run every benchmark, or those named: python -m benchmarks [NAME]..."""

import pkgutil
import subprocess
import sys

import benchmarks

ONE = (
    "import benchmarks.bench_{0} as b; print('\\n## {0}:', b.__doc__, '\\n', flush=True); b.main()"
)

modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
names = [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]
for name in sys.argv[1:] or names:
    if name not in names:
        sys.exit(f"there is no benchmark {name!r}; use one of {', '.join(names)}")
    # Each has its own process, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-c", ONE.format(name)], check=True)
