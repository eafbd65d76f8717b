"""What the commands share: their common options, and how they end."""

import argparse
import errno
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Final, NoReturn

DISK_ERRORS: Final = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


class Parser(argparse.ArgumentParser):
    """A command that takes a scenario or a study, and the options that change it."""

    def __init__(
        self, prog: str, description: str | None, subject: str = "scenario", **options: Any
    ) -> None:
        super().__init__(prog=prog, description=description)
        self.add_argument(
            subject, help=f"a TOML file, or the name of a bundled {subject}", **options
        )
        self.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="change a scenario key, such as users.count=1000; may be repeated",
        )
        self.add_argument(
            "--plugin",
            action="append",
            default=[],
            metavar="FILE.py",
            help="run a Python file that defines your own kinds; may be repeated",
        )
        self.set_defaults(policy=None, frozen=False)

    def add_policy_options(self) -> None:
        self.add_argument("--policy", metavar="FILE", help="start from a saved policy.npz")
        self.add_argument(
            "--frozen", action="store_true", help="with --policy: neither learn nor explore"
        )

    def add_effort_option(self) -> None:
        self.add_argument(
            "--effort",
            type=float,
            default=1,
            metavar="X",
            help="allow X times the usual work, to close a gap; default: 1",
        )

    def add_output_options(self) -> None:
        self.add_argument(
            "--out",
            type=os.path.expanduser,
            metavar="DIR",
            help="default: a new one under results/",
        )
        self.add_argument("--no-report", action="store_true", help="skip report.html and figures/")
        self.add_argument("--quiet", action="store_true", help="print nothing but errors")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


def prepare(args: argparse.Namespace) -> list[tuple[str, Any]]:
    """Run the plugins, and return the overrides that the options stand for."""
    from abm.scenario.overrides import as_pairs
    from abm.scenario.plugins import load_plugin

    if args.frozen and not args.policy:
        fail("--frozen needs a policy to act on; add --policy FILE", 2)
    if getattr(args, "quiet", False):
        logging.getLogger("abm").setLevel(logging.ERROR)
    for path in args.plugin:
        load_plugin(path)
    policy = [("policy.path", args.policy)] if args.policy else []
    frozen = [("policy.frozen", True)] if args.frozen else []
    return [*as_pairs(args.set), *policy, *frozen]


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End on bad input with one line and code 2. Any other fault keeps its traceback."""
    from abm.scenario import InputError

    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page has no ε
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(1) from None
    except InputError as error:
        fail(str(error), 2)
    except KeyboardInterrupt:
        fail("interrupted", 130)
    except MemoryError:
        fail("out of memory; use fewer users, stations or sites", 1)
    except OSError as error:
        if error.errno not in DISK_ERRORS:
            raise
        place = f"{error.filename}: " if error.filename else ""
        fail(f"{place}{error.strerror}; free some space, or write to another folder", 1)


@contextmanager
def one_job() -> Iterator[None]:
    """Run a command that does one job and exits.

    Imports make many objects that stay. Searching them for garbage took a fifth of a short run.
    """
    gc.set_threshold(100_000)
    with one_line_errors():
        yield
    gc.freeze()


@contextmanager
def no_garbage_search() -> Iterator[None]:
    """Run work, such as imports, whose objects nearly all stay to the end of the command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def print_lines(lines: Mapping[str, object]) -> None:
    """Print names and their values in two columns. A name with no value is left out."""
    width = max(map(len, lines))
    print("\n".join(f"{name:{width}}  {value}" for name, value in lines.items() if value))


def fail(message: str, code: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    raise SystemExit(code)
