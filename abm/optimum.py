"""Find the best placement, on a scenario's sites or with free stations anywhere, for its users."""

import argparse
import json
from typing import Any

from abm import cli


def main() -> None:
    parser = cli.Parser("python -m abm.optimum", __doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--finer",
        type=int,
        nargs="?",
        const=4,
        metavar="N",
        help="also solve on a lattice N times finer (4 if N is left out)",
    )
    parser.add_effort_option()
    args = parser.parse_args()
    with cli.one_job():
        answer = _solve(args)
        print(json.dumps(answer) if args.json else _describe(answer))


def _solve(args: argparse.Namespace) -> dict[str, Any]:
    from abm.loading import load
    from abm.world.account import say_what_was_read

    scenario = load(args.scenario, cli.prepare(args))
    say_what_was_read([scenario])

    import numpy as np

    from abm.analysis.optimum.problem import Problem
    from abm.analysis.optimum.solving import on_finer_sites, solve_and_tidy, work_of
    from abm.world import World

    world, work = World(scenario), work_of(args.effort)
    problems = [Problem.of(world)]
    if args.finer is not None:  # too fine a lattice is refused before any work
        problems.append(on_finer_sites(problems[0], args.finer))
    answers, start_m = [], None
    for problem in problems:
        best = solve_and_tidy(problem, work, start_m)
        start_m, sites = (
            best.placement,
            [subfleet.sites for subfleet in problem.subfleets if subfleet.sites],
        )
        answers.append(
            {
                "covered": best.covered,
                "bound": best.bound,
                "proved": best.proved,
                "positions_m": best.positions_m.tolist(),
                "altitudes_m": best.altitudes_m.tolist(),
                "fleets": [world.fleets[fleet].name for fleet in best.fleets],
                "objective": best.objective,
                "objective_bound": best.objective_bound if best.objective_bound < np.inf else None,
                "anywhere": best.anywhere,
                "sites": sum(map(len, sites)),
                "spacing_m": sites[0].spacing_m if sites and sites[0].on_lattice else None,
            }
        )
    answer = answers[0] | {"users": int(np.count_nonzero(~np.isnan(world.users_m[:, 0])))}
    answer["objective_kind"] = scenario.objective.kind
    return answer | {"finer": answers[1]} if answers[1:] else answer


def _describe(answer: dict[str, Any]) -> str:
    lines = _placement("anywhere" if answer["anywhere"] else "on these sites", answer)
    if finer := answer.get("finer"):
        lines += ["", *_placement("on the finer lattice", answer | finer)]
        more = finer["objective"] - answer["objective"]
        share = f" ({more / answer['objective']:+.1%})" if answer["objective"] else ""
        verb = "covers" if answer["objective_kind"] == "coverage" else "is worth"
        lines += ["", f"The finer lattice {verb} {more:,.0f} more{share}."]
    return "\n".join(lines)


def _placement(where: str, answer: dict[str, Any]) -> list[str]:
    value, bound, proof = answer["objective"], answer["objective_bound"], "proved the best"
    if bound is None:
        proof = "not proved: the objective gives no bound"
    elif not answer["proved"]:
        gap = f"{1 - value / bound:.2%} below the bound of {bound:,.10g}"
        proof = f"not proved: {gap}; a higher --effort may close it"
    if answer["objective_kind"] != "coverage":
        proof = f"for a {answer['objective_kind']} of {value:,.10g}, {proof}"
    if answer["sites"] and not answer["anywhere"]:
        apart = (
            ", {:,g} × {:,g} m apart".format(*answer["spacing_m"]) if answer["spacing_m"] else ""
        )
        where += f" ({answer['sites']:,} sites{apart})"
    rows = zip(answer["positions_m"], answer["altitudes_m"], answer["fleets"], strict=True)
    return [
        f"Best placement {where}",
        f"Covers {answer['covered']:,} of {answer['users']:,} users, {proof}",
        f"{'x_m':>14}{'y_m':>14}{'altitude_m':>14}  fleet",
        *(
            f"{x:14,.1f}{y:14,.1f}{altitude_m:14,.1f}  {fleet}"
            for (x, y), altitude_m, fleet in rows
        ),
    ]


if __name__ == "__main__":
    main()
