"""How a study's report names and prints its figures."""

import math
from typing import Final

from abm.analysis.statistics import mean_interval
from abm.kernels import Floats

MISSING: Final = "–"
NAMES: Final = {
    "mean_covered": "Users covered, all steps",
    "final_covered": "Users covered, final",
    "optimum_covered": "Best placement on the sites",
    "optimum_share": "Share of the optimum",
    "covered_sd": "Spread within a run",
    "distance_flown_m": "Distance flown (m)",
    "policy_change_rate": "Lessons that change the policy",
    "settled": "Runs that settled",
    "settled_step": "Settled at step",
    "share_swing": "Swing of the share",
}


def title(key: str) -> str:
    return NAMES.get(key, key)


def is_share(key: str) -> bool:
    return "share" in key.split("_") or key in ("policy_change_rate", "settled")


def amount(value: float, key: str = "", like: float | None = None) -> str:
    """Print a figure, to about four digits of `like`: by default, of itself."""
    if is_share(key):
        return f"{value:.1%}"
    size = abs(value if like is None else like)
    return f"{value:,.{min(6, max(0, 3 - math.floor(math.log10(size or 100))))}f}"


def interval(values: Floats, key: str) -> str:
    """Print the mean of some runs' values, ± half of its 95% interval."""
    if not len(values):
        return MISSING
    mean, half = mean_interval(values)
    like = max(abs(mean), half or 0)
    return amount(mean, key, like) + ("" if half is None else f"\xa0±\xa0{amount(half, key, like)}")


def p_value(p: float) -> str:
    return "<\xa00.0001" if p < 0.0001 else f"{p:.4f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
