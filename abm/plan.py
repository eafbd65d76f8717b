"""Find the fewest stations that serve a share of the people, and where they go."""

import argparse
import json
from os.path import expanduser
from pathlib import Path

from abm import cli


def main() -> None:
    parser = cli.Parser("python -m abm.plan", __doc__)
    parser.add_argument(
        "--target",
        type=float,
        required=True,
        metavar="SHARE",
        help="the share of the people to serve, such as 0.95",
    )
    parser.add_argument(
        "--out",
        type=expanduser,
        metavar="DIR",
        help="default: a new one under results/, or with --json, none",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_effort_option()
    args = parser.parse_args()
    with cli.one_job():
        _plan(args)


def _plan(args: argparse.Namespace) -> None:
    from abm.planner import plan_fleet
    from abm.results.folder import free_folder

    folder = None
    if args.out or not args.json:
        folder = free_folder(args.out, f"{Path(args.scenario).stem}-plan")
    options = {"overrides": cli.prepare(args), "effort": args.effort, "progress": True}
    plan = plan_fleet(args.scenario, args.target, folder, **options)
    if args.json or not folder:
        print(json.dumps(plan.as_json()))
    else:
        from abm.report.plan import headline

        cli.print_lines({**headline(plan), "Results": folder, "Report": folder / "report.html"})
    if not plan.finished:
        cli.fail("interrupted; this is the best plan so far", 130)


if __name__ == "__main__":
    main()
