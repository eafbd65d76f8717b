"""Run one scenario, and write its results and its report."""

import argparse
import logging
from contextlib import nullcontext
from functools import partial
from logging.handlers import BufferingHandler
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Final

from abm import cli

if TYPE_CHECKING:
    from abm.results.probes import Probe
    from abm.scenario import Scenario

MOST_NOTICES: Final = 10_000


def main() -> None:
    parser = cli.Parser("python -m abm.run", __doc__)
    parser.add_output_options()
    parser.add_policy_options()
    parser.add_argument(
        "--animate", type=expanduser, metavar="FILE.gif", help="also write the run as an animation"
    )
    args = parser.parse_args()
    with cli.one_job():
        _run(args)


def _run(args: argparse.Namespace) -> None:
    # What loading has to say, such as that a learner falls back, goes into the summary.
    notices = BufferingHandler(MOST_NOTICES)
    if not args.quiet:
        logging.getLogger("abm").addHandler(notices)
    with cli.no_garbage_search():
        # Mesa's import goes through every module for each frame of the stack, so it comes first.
        import mesa  # noqa: F401

        scenario, folder = _load(args)

        from abm.api import simulate
        from abm.report.headline import figures_of, headline
        from abm.report.second_core import Job

        probes = _probes(args.animate, folder)

    # Matplotlib loads while the run goes on.
    job = Job(partial(_write_report, folder), _prepare_report)
    with nullcontext() if args.no_report else job:
        try:
            result = simulate(scenario, folder, progress=not args.quiet, probes=probes)
        except KeyboardInterrupt:
            kept = f"; the results so far, marked unfinished, are in {folder}"
            cli.fail(f"interrupted{kept if (folder / 'summary.json').exists() else ''}", 130)
        with cli.no_garbage_search():
            report = None if args.no_report else job.start().result()
    if not args.quiet:
        said = " ".join(dict.fromkeys(record.getMessage() for record in notices.buffer))
        more = {"Notice": said, "Results": folder, "Report": report, "Animation": args.animate}
        cli.print_lines(headline(figures_of(result)) | more)


def _load(args: argparse.Namespace) -> tuple["Scenario", Path]:
    """Return the scenario and the folder for its results."""
    from abm.loading import load
    from abm.results.folder import free_folder
    from abm.world.account import say_what_was_read

    scenario = load(args.scenario, cli.prepare(args))
    folder = free_folder(args.out, Path(args.scenario).stem)
    if not args.quiet:
        say_what_was_read([scenario])
    return scenario, folder


def _probes(gif: str | None, folder: Path) -> list[type["Probe"]]:
    from abm.analysis.anywhere import AnywhereProbe

    if not gif:
        return [AnywhereProbe]
    from abm.report.animation import animation

    if folder.resolve().is_relative_to(Path(gif).resolve()):
        cli.fail(f"{gif}: is the folder of the results; give --animate a file", 2)
    return [AnywhereProbe, animation(gif)]


def _prepare_report() -> None:
    from abm.report.run.page import warm_up

    warm_up()


def _write_report(folder: Path) -> Path:
    from abm.report.run.page import write_report
    from abm.report.second_core import map_on_two
    from abm.results.reader import RunFiles

    return write_report(RunFiles(folder), folder, map_=map_on_two)


if __name__ == "__main__":
    main()
