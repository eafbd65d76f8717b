"""A study's tables of means, with their intervals."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from abm.report.hindsight import LOSSES
from abm.report.page import Section
from abm.report.study.data import Findings

MAIN: Final = ("mean_covered", "final_covered", "optimum_covered")
CONVERGENCE: Final = ("settled", "settled_step", "share_swing", "policy_change_rate")
NOT_MEASURES: Final = (
    *("optimum_follows_learner", "people", "rate_instants", "optimum_objective_bound"),
    *(*LOSSES, "fixed_share", "fixed_proved", "out_of_reach_proved"),
    *("seed", "users", "stations", "towers", "sites", "steps_done", "occupied_steps"),
    *("optimum_bound", "optimum_proved", "optimum_anywhere", "optimum_share_low"),
    "event_costs_shared",
)
MOST_COLUMNS: Final = 5


def _main(study: Findings) -> Sequence[str]:
    return ("final_objective", "optimum_objective", "final_covered") if study.objective else MAIN


def _table(study: Findings, heading: str, text: str, keys: Sequence[str]) -> Section | None:
    keys = [key for key in dict.fromkeys(keys) if key in study.figures]
    rows = [[study.name(n), *(study.cell(n, key) for key in keys)] for n in study.numbers]
    header = ["Combination", *(study.titles[key] for key in keys)]
    return Section(heading, text, header=header, rows=rows) if keys else None


def means(study: Findings) -> Section | None:
    text = (
        "Means over the seeds, ± half of the 95% interval; one seed gives no interval. “Final” is"
        " the second half of the last episode."
    )
    if "optimum_covered" in study.figures:
        text += f" The optimum is the best placement {study.optimum_where}, over the final span."
    if section := _table(study, "Means", text, [study.measure, *_main(study), *study.shares]):
        section.latex = True
    return section


def convergence(study: Findings) -> Section | None:
    settling = (
        "A run has settled if, in up to 20 windows, its share of the optimum stays within 5 points"
        " of one level through its second half, with no trend. The swing is its largest departure"
        " from that level. A run that never settled counts as the longest run's last step."
    )
    updates = "The updates are those of the second half that changed a greedy choice."
    texts = {"settled": settling, "policy_change_rate": updates}
    text = " ".join(each for key, each in texts.items() if key in study.figures)
    return _table(study, "Convergence", text, CONVERGENCE)


def other_measures(study: Findings) -> list[Section | None]:
    """Return the rest of the summaries' figures, in tables that fit the page."""
    listed = (study.measure, *_main(study), *study.shares, *CONVERGENCE, *NOT_MEASURES)
    keys = [key for key in study.figures if key not in listed]
    text = "Means, ± half of the 95% interval. Where only some runs have a figure, n counts them."
    if study.never.keys() - CONVERGENCE:
        text += " Runs that never recovered count as the longest time that any run had left."
    first, *rest = np.array_split(keys, max(1, -(-len(keys) // MOST_COLUMNS)))
    more = (_table(study, "Other measures, continued", "", each.tolist()) for each in rest)
    return [_table(study, "Other measures", text, first.tolist()), *more]
