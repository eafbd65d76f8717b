"""A run's summary in words, for the terminal and for the report."""

from typing import Any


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
    return lines
