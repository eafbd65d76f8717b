"""Run a study: every combination of its varied keys, over many seeds, and one report."""

import argparse
from pathlib import Path

from abm import cli


def main() -> None:
    parser = cli.Parser("python -m abm.sweep", __doc__, "study")
    parser.add_output_options()
    parser.add_policy_options()
    parser.add_argument("--seeds", metavar="N", help="in place of the study's: a count or a list")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    args = parser.parse_args()
    with cli.one_line_errors():
        _sweep(args)


def _sweep(args: argparse.Namespace) -> None:
    from abm.results.folder import free_folder
    from abm.scenario.overrides import parse_value
    from abm.study import RunsFailed, sweep

    folder = Path(args.out or free_folder(None, Path(args.study).stem))
    try:
        sweep(
            args.study,
            cli.prepare(args),
            folder,
            args.workers,
            seeds=parse_value(args.seeds) if args.seeds else None,
            scheduler=args.scheduler,
            report=False,
            progress=not args.quiet,
        )
    except KeyboardInterrupt:
        resume = f"; to resume, repeat the command with --out {folder}"
        cli.fail(f"interrupted{resume if (folder / 'study.json').exists() else ''}", 130)
    except RunsFailed as error:
        cli.fail(f"{error}\n\nThe other runs are in {folder}", 1)
    if not args.quiet:
        print(f"Results  {folder}")


if __name__ == "__main__":
    main()
