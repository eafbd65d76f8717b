"""A run's summary in words, for the terminal and for the report."""

import re
from typing import Any, Final

from abm.report.units import rate_unit, time_unit

DETAILS: Final = {
    "shortfall_users": ("Shortfall against the best placement", "{:,.1f} users"),
    "policy_change_rate": ("Lessons that changed a greedy choice", "{:.2%}"),
    "demand_change_per_h": ("Change of demand", "{:.2%} of users an hour"),
    "rarely_served_share": ("Users who are rarely served", "{:.1%}"),
}


def headline(summary: dict[str, Any], brief: bool = True) -> dict[str, str]:
    """Return a line for each figure that the run has."""
    users = summary["users"]
    lines = {
        "World": f"{users:,} users, {summary['stations']:,} stations, {summary['sites']:,} sites",
        "Run": f"{summary['steps_done']:,} steps, seed {summary['seed']}"
        + ("" if summary["finished"] else ", unfinished"),
    }
    for label, key in (("Covered, all steps", "mean_covered"), ("Covered, final", "final_covered")):
        if summary[key] is not None:
            lines[label] = f"{summary[key]:,.1f} users ({summary[key] / users:.1%})"
    if summary["optimum_covered"] is not None:
        proof = "proved" if summary["optimum_proved"] else f"bound {summary['optimum_bound']:,.1f}"
        lines["Best placement on the sites"] = f"{summary['optimum_covered']:,.1f} users ({proof})"
    if summary.get("optimum_share") is not None:
        lines["Share of it reached"] = f"{summary['optimum_share']:.1%}"
    for label, prefix in (("Rate, all users", "rate"), ("Rate, served users", "served_rate")):
        if summary.get(f"{prefix}_mean_bit_s") is not None:
            lines[label] = _rates(summary, prefix)
    for key, value in summary.items():
        if event := re.fullmatch(r"event_(\d+)(_end)?_recovery_s", key):
            label = f"Recovery after event {event[1]} {'ends' if event[2] else 'begins'}"
            lines[label] = "none seen" if value is None else _span(value)
    return lines if brief else lines | _details(summary)


def _details(summary: dict[str, Any]) -> dict[str, str]:
    lines = {}
    if summary.get("settled") is not None:
        step = summary["settled_step"]
        lines["Share settled"] = f"from step {step:,}" if summary["settled"] else "no"
    for key, (label, wording) in DETAILS.items():
        if summary.get(key) is not None:
            lines[label] = wording.format(summary[key])
    unit_m, unit = (1e3, "km") if summary["distance_flown_m"] >= 1e4 else (1, "m")
    lines["Distance flown"] = f"{summary['distance_flown_m'] / unit_m:,.0f} {unit}"
    return lines


def _rates(summary: dict[str, Any], prefix: str) -> str:
    mean_bit_s, low_bit_s = summary[f"{prefix}_mean_bit_s"], summary[f"{prefix}_p5_bit_s"]
    bits, unit = rate_unit(mean_bit_s)
    text = f"mean {mean_bit_s / bits:,.2f} {unit}, fifth percentile {low_bit_s / bits:,.2f} {unit}"
    jain = summary[f"{prefix}_jain"]
    return text if jain is None else f"{text}, Jain's index {jain:.2f}"


def _span(time_s: float) -> str:
    unit_s, unit = time_unit(time_s)
    return f"{time_s / unit_s:.3g} {unit}"
