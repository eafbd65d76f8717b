import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

# A script's background job ignores Ctrl-C, as would its children: the tests of it would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def shared_data():
    """Other people's data, which is kept beside the checkout and not in it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run `python -m MODULE ARGS` in an empty folder, as a user would."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(module, *args, **options):
        line = [sys.executable, "-m", module, *map(str, args)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def save(tmp_path):
    def write(content, name="places.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
