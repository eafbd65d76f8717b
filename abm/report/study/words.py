"""How a study's report names and prints its figures and keys, and which way each is better."""

import math
import re
from typing import Final

from abm.analysis.statistics import mean_interval
from abm.kernels import Floats
from abm.report.headline import event_title, fleet_of
from abm.report.units import length_unit, rate_unit, time_unit

MISSING: Final = "–"
COUNT_OF: Final = "number of "
HIGHER, NEITHER, LOWER = 1, 0, -1
FIGURES: Final = {
    "mean_covered": ("Users covered, all steps", HIGHER),
    "final_covered": ("Users covered, final", HIGHER),
    "episode_covered": ("Users covered, last episode", HIGHER),
    "mean_covered_share": ("Share of users covered, all steps", HIGHER),
    "final_covered_share": ("Share of users covered, final", HIGHER),
    "final_objective": ("Objective, final", HIGHER),
    "optimum_objective": ("Objective of the best placement, final", HIGHER),
    "mean_objective": ("Objective, all steps", HIGHER),
    "episode_objective": ("Objective, last episode", HIGHER),
    "mean_covered_people": ("People covered, all steps", HIGHER),
    "final_covered_people": ("People covered, final", HIGHER),
    "mean_present": ("Users present, all steps", NEITHER),
    "final_present": ("Users present, final", NEITHER),
    "optimum_covered": ("Users covered at best, final", HIGHER),
    "episode_optimum_covered": ("Users covered at best, last episode", HIGHER),
    "optimum_share": ("Share of the optimum", HIGHER),
    "optimum_share_low": ("Share of the optimum, at least", HIGHER),
    "on_sites_share": ("Share of the optimum, on the sites", HIGHER),
    "fixed_covered": ("Best fixed placement, final", HIGHER),
    "foresight_covered": ("With foresight, final", HIGHER),
    "fixed_objective": ("Objective of the best fixed placement, final", HIGHER),
    "foresight_objective": ("Objective with foresight, final", HIGHER),
    "fixed_share": ("Best fixed placement, as a share", HIGHER),
    "lost_by_learner_share": ("Lost by the learner", LOWER),
    "lost_to_speed_share": ("Lost to the speed limit", LOWER),
    "lost_to_lattice_share": ("Lost to the lattice", LOWER),
    "out_of_reach_share": ("Out of any fleet's reach", LOWER),
    "between_sites_share": ("Time between sites, final", NEITHER),
    "covered_sd": ("Standard deviation of coverage within a run", LOWER),
    "distance_flown_m": ("Distance flown", LOWER),
    "propulsion_wh": ("Propulsion energy (Wh)", LOWER),
    "payload_wh": ("Payload energy (Wh)", NEITHER),
    "charged_wh": ("Energy charged (Wh)", NEITHER),
    "user_hours_per_kwh": ("User-hours per kWh", HIGHER),
    "bits_per_joule": ("Energy efficiency, final (bit/J)", HIGHER),
    "run_bits_per_joule": ("Energy efficiency, all steps (bit/J)", HIGHER),
    "on_station_share": ("Share of time on station", HIGHER),
    "final_on_station": ("Stations on station, final", HIGHER),
    "fewest_on_station": ("Fewest on station, final", HIGHER),
    "landed_for_good": ("Landings for good", LOWER),
    "first_landing_s": ("First landing for good", NEITHER),
    "final_shortfall_users": ("Shortfall in users, final", LOWER),
    "shortfall_users": ("Shortfall in users, last episode", LOWER),
    "shortfall_share": ("Shortfall as a share, last episode", LOWER),
    "demand_change_per_h": ("Change of demand in an hour", NEITHER),
    "rarely_served_share": ("Users rarely served", LOWER),
    "rate_mean_bit_s": ("Mean rate", HIGHER),
    "rate_p5_bit_s": ("Fifth percentile rate", HIGHER),
    "rate_jain": ("Jain's index of rates", HIGHER),
    "rate_instants": ("Instants at which rates were sampled", NEITHER),
    "people": ("People", NEITHER),
    "run_rate_mean_bit_s": ("Mean rate, all steps", HIGHER),
    "run_rate_p5_bit_s": ("Fifth percentile rate, all steps", HIGHER),
    "run_rate_jain": ("Jain's index of rates, all steps", HIGHER),
    "throughput_bit_s": ("Throughput, all steps", HIGHER),
    "coverage_jain": ("Jain's index of time served", HIGHER),
    "outage_share": ("Time in outage, all steps", LOWER),
    "longest_outage_s": ("Longest outage", LOWER),
    "mean_longest_outage_s": ("A user's longest outage, mean", LOWER),
    "handovers_per_h": ("Handovers of a user in an hour", LOWER),
    "load_share": ("Load of a station", NEITHER),
    "busiest_load_share": ("Load of the busiest station", NEITHER),
    "policy_change_rate": ("Updates that change the policy", LOWER),
    "settled": ("Runs that settled", HIGHER),
    "settled_step": ("Settled at step", LOWER),
    "share_swing": ("Swing of the share", LOWER),
}
# By how a key's name ends, where the table above lacks it.
ENDINGS: Final = {
    "_unavoidable_user_s": NEITHER,
    "_user_s": LOWER,
    "_recovery_s": LOWER,
    "_covered": HIGHER,
    "_objective": HIGHER,
    "_outage_share": LOWER,
    "_bit_s": HIGHER,
    "_jain": HIGHER,
}
KEY_UNITS: Final = {
    **{"_m_s": "m/s", "_bit_s": "bit/s", "_dbm_hz": "dBm/Hz", "_s": "s", "_m": "m", "_hz": "Hz"},
    **{"_db": "dB", "_dbm": "dBm", "_dbi": "dBi", "_deg": "degrees", "_wh": "Wh", "_w": "W"},
}
# Keys whose last part alone would be ambiguous.
KEY_WORDS: Final = {
    "users.mobility.speed_m_s": "users' speed",
    "stations.speed_m_s": "stations' speed",
    "link.loss": "link loss",
    "link.delay_s": "link delay",
    "link.range_m": "link range",
}


def title(key: str) -> str:
    if key.startswith("served_rate_"):
        return f"{title(key.removeprefix('served_'))}, if served"
    if fleet := fleet_of(key):
        return f"Users covered by {fleet}, final"
    return FIGURES[key][0] if key in FIGURES else event_title(key) or key


def better(key: str) -> int:
    """Return which way a figure is better."""
    if (key := key.removeprefix("served_")) in FIGURES:
        return FIGURES[key][1]
    return next((way for end, way in ENDINGS.items() if key.endswith(end)), NEITHER)


def key_words(key: str, parts: int = 1) -> tuple[str, str]:
    """Return a scenario's key in words, from so many of its last parts, and its unit."""
    end = next((end for end in KEY_UNITS if key.endswith(end)), "")
    *tables, name = key.removesuffix(end).split(".")
    tables = tables[::-1][: parts - 1 + (name in ("count", "path", "kind"))][::-1]
    words = re.sub("[._]", " ", ".".join(tables if name == "kind" else [*tables, name]))
    words = re.sub(r"(.+) count$", rf"{COUNT_OF}\1", words)
    return KEY_WORDS.get(key, words), KEY_UNITS.get(end, "")


def _user_time_unit(size: float) -> tuple[float, str]:
    return (3_600, "user-hours") if size >= 360_000 else (1, "user-s")


def unit_of(key: str, size: float) -> tuple[float, str]:
    """Return how many of a key's SI units make the unit that suits a size, and that unit."""
    units = {
        "_bit_s": rate_unit,
        "_m_s": lambda _: (1, "m/s"),
        "_user_s": _user_time_unit,
        "_s": time_unit,
        "_m": length_unit,
    }
    return next((unit(size) for end, unit in units.items() if key.endswith(end)), (1, ""))


def is_share(key: str) -> bool:
    others = "policy_change_rate", "settled", "demand_change_per_h"
    return "share" in key.split("_") or key in others


def amount(value: float, key: str = "", like: float | None = None) -> str:
    """Print a figure, to about four digits of `like`: by default, of itself."""
    if is_share(key):
        return f"{value:z.1%}"
    size = abs(value if like is None else like)
    return f"{value:z,.{min(6, max(0, 3 - math.floor(math.log10(size or 100))))}f}"


def interval(values: Floats, key: str) -> str:
    """Print the mean of some runs' values, ± half of its 95% interval."""
    if not len(values):
        return MISSING
    mean, half = mean_interval(values)
    # Past the first decimal, digits beyond the interval's first two would be noise.
    like = max(abs(mean), half or 0, min(100 * (half or 0), 100))
    spread = "" if half is None else f"\xa0±\xa0{amount(half, key, like).removesuffix('%')}"
    return amount(mean, key, like) + spread


def in_points(text: str) -> str:
    """Reword an amount or an interval of shares that is a difference, and so in points."""
    return f"{text.replace('%', '')}\xa0points" if "%" in text else text


def p_value(p: float) -> str:
    return "<\xa00.0001" if p < 0.0001 else f"{p:.4f}"


def p_is(p: float) -> str:
    return f"p {'' if p < 0.0001 else '= '}{p_value(p)}"
