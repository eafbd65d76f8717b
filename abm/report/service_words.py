"""A summary's figures of service in words: the objective, rates, outage and load."""

import re
from typing import Any, Final

from abm.report.units import duration, rate_unit

SPAN_TITLES: Final = {
    "outage_share": "Outage",
    "throughput_bit_s": "Throughput",
    "rate_mean_bit_s": "Mean rate",
    "rate_p5_bit_s": "Fifth percentile rate",
    "rate_jain": "Jain's index of rates",
    "coverage_jain": "Jain's index of time served",
}
SPANS: Final = ("before", "during", "after")


def rate(rate_bit_s: float) -> str:
    bits, unit = rate_unit(abs(rate_bit_s))
    return f"{rate_bit_s / bits:,.2f} {unit}"


def spelt(key: str, value: float | None) -> str:
    """Print one of the figures in SPAN_TITLES."""
    if value is None:
        return "–"
    if key.endswith("_bit_s"):
        return rate(value)
    return format(value, ".1%" if "share" in key else ".2f")


def objective_unit(unit: str, size: float) -> tuple[float, str]:
    """Return how much of the objective makes the unit that suits a size, and that unit."""
    return rate_unit(size) if unit == "bit/s" else (1.0, unit)


def objective_amount(summary: dict[str, Any], value: float) -> str:
    unit = summary.get("objective_unit", "users")
    if unit == "bit/s":
        return rate(value)
    return f"{value:{',.1f' if abs(value) >= 10 else '.3g'}} {unit}".strip()


def span_title(key: str) -> str | None:
    """Return the title of a figure that is of the time before, during or after an event."""
    found = re.fullmatch(rf"event_(\d+)_({'|'.join(SPANS)})_({'|'.join(SPAN_TITLES)})", key)
    return f"{SPAN_TITLES[found[3]]} {found[2]} event {found[1]}" if found else None


def objective_lines(summary: dict[str, Any]) -> dict[str, str]:
    lines = {}
    if summary.get("final_covered_people") is not None:
        people = f"{summary['final_covered_people']:,.0f} of {summary['people']:,.0f}"
        lines["People covered, final"] = people
    for span, words in (("mean", "all steps"), ("final", "final")):
        if "objective_label" in summary and (value := summary[f"{span}_objective"]) is not None:
            lines[f"{summary['objective_label']}, {words}"] = objective_amount(summary, value)
    return lines


def service_lines(summary: dict[str, Any], brief: bool) -> dict[str, str]:
    lines = {}
    spans = {"Rate, all users, final": "rate", "Rate, served users, final": "served_rate"}
    spans |= {} if brief else {"Rate, all users, all steps": "run_rate"}
    for label, prefix in spans.items():
        if summary.get(f"{prefix}_mean_bit_s") is not None:
            lines[label] = _rates(summary, prefix)
    return lines | (_metered(summary, brief) if summary.get("outage_share") is not None else {})


def _rates(summary: dict[str, Any], prefix: str) -> str:
    mean_bit_s, low_bit_s = summary[f"{prefix}_mean_bit_s"], summary[f"{prefix}_p5_bit_s"]
    text = f"mean {rate(mean_bit_s)}, fifth percentile {rate(low_bit_s)}"
    jain = summary[f"{prefix}_jain"]
    return text if jain is None else f"{text}, Jain's index {jain:.2f}"


def _metered(summary: dict[str, Any], brief: bool) -> dict[str, str]:
    longest = duration(summary["longest_outage_s"])
    lines = {
        "Outage, all steps": f"{summary['outage_share']:.1%} of the time; the longest {longest}"
    }
    if summary.get("throughput_bit_s") is not None:
        lines.setdefault("Throughput, all steps", rate(summary["throughput_bit_s"]))
    if summary.get("load_share") is not None:
        mean, busiest = summary["load_share"], summary["busiest_load_share"]
        lines["Load, all steps"] = f"{mean:.0%} of a station's capacity; the busiest {busiest:.0%}"
    if brief:
        return lines
    lines["A user's longest outage, mean"] = duration(summary["mean_longest_outage_s"])
    lines["Handovers"] = f"{summary['handovers_per_h']:,.2f} for each user in an hour"
    if summary["coverage_jain"] is not None:
        lines[SPAN_TITLES["coverage_jain"]] = f"{summary['coverage_jain']:.2f}"
    return lines
