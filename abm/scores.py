"""Rank every learner, your own too, by the share of the best placement that it reaches."""

import argparse
import sys
from pathlib import Path

from abm import cli


def main() -> None:
    parser = cli.Parser("python -m abm.scores", __doc__, nargs="*")
    parser.add_output_options()
    parser.add_argument(
        "--learner", action="append", default=[], metavar="KIND", help="only this; may be repeated"
    )
    parser.add_argument("--seeds", type=int, metavar="N", help="the seeds from 1 to N")
    parser.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
    args = parser.parse_args()
    with cli.one_job():
        _score(args)


def _score(args: argparse.Namespace) -> None:
    from abm.results.folder import free_folder
    from abm.study.plan import read_plan
    from abm.study.running import carry_out
    from abm.study.scores import scores_study, scores_table
    from abm.world.account import say_what_was_read

    overrides = cli.prepare(args)
    study, reasons = scores_study(args.scenario, args.learner, overrides)
    for reason in reasons:
        print(reason, file=sys.stderr)
    plan = read_plan(study, overrides, args.seeds)
    if not args.quiet:
        say_what_was_read(each.scenario for each in plan.combinations)
    folder = Path(args.out or free_folder(None, "scores"))
    files, failed = carry_out(plan, folder, args.workers, None, not args.no_report, not args.quiet)
    if files.summaries and not args.quiet:
        print(
            "Percent of the best placement, ± half of the 95% interval. On sites, each station is"
            " counted at its nearest one; in free flight, the best is anywhere\n"
        )
        print(scores_table(files.runs), f"Results  {folder}", sep="\n\n")
        if not args.no_report:
            print(f"Report   {folder / 'report.html'}")
    if failed:
        cli.fail(failed, 1)


if __name__ == "__main__":
    main()
