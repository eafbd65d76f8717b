"""A run's summary in words, for the terminal and for the report."""

import re
from typing import Any, Final

from abm.report.units import counted, length_unit, rate_unit, time_unit

DETAILS: Final = {
    "shortfall_users": ("Shortfall against the best placement", "{:,.1f} users"),
    "policy_change_rate": ("Lessons that changed a greedy choice", "{:.2%}"),
    "demand_change_per_h": ("Change of demand", "{:.2%} of users an hour"),
    "rarely_served_share": ("Users who are rarely served", "{:.1%}"),
}
MOST_RECOVERIES: Final = 6  # in brief


def headline(summary: dict[str, Any], brief: bool = True) -> dict[str, str]:
    """Return a line for each figure that the run has."""
    users = summary["users"]
    lines = {
        "World": ", ".join(counted(summary[f"{n}s"], n) for n in ("user", "station", "site")),
        "Run": f"{counted(summary['steps_done'], 'step')}, seed {summary['seed']}"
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
    recoveries = {
        title: "none seen" if value is None else _span(value)
        for key, value in summary.items()
        if (title := recovery_title(key))
    }
    if brief and len(recoveries) > MOST_RECOVERIES:
        recoveries = {"Recovery after events": f"{len(recoveries):,} figures, in summary.json"}
    return lines | recoveries if brief else lines | _details(summary) | recoveries


def recovery_title(key: str) -> str | None:
    """Return the title of a summary's key, if it is the recovery from an event."""
    event = re.fullmatch(r"event_(\d+)(_end)?_recovery_s", key)
    return f"Recovery after event {event[1]} {'ends' if event[2] else 'begins'}" if event else None


def _details(summary: dict[str, Any]) -> dict[str, str]:
    lines = {}
    if summary.get("settled") is not None:
        step = summary["settled_step"]
        lines["Share settled"] = f"from step {step:,}" if summary["settled"] else "no"
    for key, (label, wording) in DETAILS.items():
        if summary.get(key) is not None:
            lines[label] = wording.format(summary[key])
    unit_m, unit = length_unit(summary["distance_flown_m"])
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
