"""`plan_fleet`: it joins the scenario, the search for the fewest stations, and their report."""

from pathlib import Path
from typing import Final

from tqdm import tqdm

from abm.analysis.optimum.solving import work_of
from abm.analysis.planning.census import take_census
from abm.analysis.planning.plan import Plan, conclude
from abm.analysis.planning.scenarios import PlanScenarios
from abm.analysis.planning.sizing import Sizing
from abm.results.folder import free_folder, new_folder
from abm.scenario import InputError
from abm.scenario.overrides import Overrides, as_pairs
from abm.scenario.reading import Source, blaming
from abm.world import World
from abm.world.account import say_what_was_read

# Of the optimum's usual work, for each long solve.
WORK_FACTOR: Final = 2


def plan_fleet(
    scenario: Source,
    target: float,
    out: str | Path | None = None,
    *,
    overrides: Overrides = None,
    effort: float = 1,
    progress: bool = False,
) -> Plan:
    """Return the fewest stations found that serve the share `target` of the people, and where.

    It plans the first fleet that moves. The report and the other files go to the new folder `out`.
    Ctrl-C ends the search, and the best so far is returned as not `finished`.
    """
    if not 0 < target <= 1:
        raise InputError(f"use a share above 0 and up to 1, such as 0.95, not {target}", "target")
    work, pairs = WORK_FACTOR * work_of(effort), as_pairs(overrides)
    if out is not None:
        free_folder(out, "")
    scenarios = PlanScenarios(scenario, pairs)
    if progress:
        say_what_was_read([scenarios.posed])
    with blaming(scenario, pairs):
        census = take_census(World(scenarios.posed))

    form = "Planning for {elapsed}{postfix}"
    with tqdm(bar_format=form, delay=2, leave=False, disable=not progress) as bar:

        def tell() -> None:
            share = census.unit * sizing.best[sizing.chosen].objective / census.people
            bar.set_postfix_str(f"{share:.2%} served by {sizing.chosen:,}", refresh=False)
            bar.update()

        sizing = Sizing(census.problem, target * census.people / census.unit, work, tell)
        try:
            sizing.run()
            sizing.fill_curve()
            sizing.balance_loads()
            finished = True
        except KeyboardInterrupt:
            if not sizing.best:
                raise
            finished = False
    plan = conclude(census, sizing, scenarios, target, finished)
    if out is not None:
        from abm.report.plan import write_plan

        write_plan(plan, new_folder(out))
    return plan
