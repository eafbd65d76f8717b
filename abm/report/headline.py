"""A run's summary in words, for the terminal and for the report."""

from typing import Any


def headline(summary: dict[str, Any]) -> dict[str, str]:
    users = summary["users"]
    lines = {
        "World": f"{users:,} users, {summary['stations']:,} stations, {summary['sites']:,} sites",
        "Run": f"{summary['steps_done']:,} steps, seed {summary['seed']}"
        + ("" if summary["finished"] else ", unfinished"),
    }
    for label, key in (("Covered, all steps", "mean_covered"), ("Covered, final", "final_covered")):
        if summary[key] is not None:
            lines[label] = f"{summary[key]:,.1f} users ({summary[key] / users:.1%})"
    return lines
