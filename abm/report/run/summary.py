"""What a run's report opens with: its answer, and its summary with what each figure means."""

import re
from typing import Any, Final

from abm.report.fleets import fleets_in
from abm.report.headline import best_placement, figures_of, headline, share_reached
from abm.report.page import Section
from abm.report.units import counted, duration, time_unit, user_time
from abm.results.reader import RunFiles

# By how a line of the headline is named.
MEANINGS: Final = {
    "Covered, ": "The users who are served, on average",
    "Covered by fleet": "The users whom each fleet serves, on average",
    "Best anywhere$": "What stations would serve if they were not held to the sites",
    "Best fixed": "What not moving at all could serve, with the stations in the right places",
    "With foresight": "What a flight plan serves that knows the future, and keeps to the speed",
    "Best ": "What the best placement would serve, were it found anew at each instant",
    "Share of it": "The run's final result, over that of the best placement",
    "Shortfall": "The users whom the best placement would serve, less those who were",
    "Share of the optimum is steady": "From when the run's share stays near its final level",
    "Updates that": "How often, in the final span, learning changed where a station would go",
    "People covered": "Of those whom the users stand for, active or not",
    "Throughput, ": "The sum of all active people's rates",
    "Rate, all": "Of each user's mean rate for one active person, which is 0 while unserved",
    "Rate, served": "The same, over the time for which each user is served",
    "Outage": "The users' time without service, and the longest that one of them went without",
    "Load": "Of its capacity or of the band that the demand needs, whichever is higher",
    "Handovers": "Changes of station from one step to the next",
    "Jain's index of time": "1 when all users are served for the same share of their time",
    "Energy": "Drawn by all stations over the whole run, and the service that it bought",
    "On station": "Of the stations with batteries: neither away to charge, switched off nor landed",
    "Change of demand": "How fast the users' spread over the area changes",
    "Users who are rarely": "Those who are served at under 10% of the instants sampled",
    "Covered around": "The users who are served, on average",
    "Parts of event": "What even the best placement would have lost, and the rest",
    "Distance flown": "By all stations together",
    "Cost of event": "The service lost, beside the same seed without the event",
    "Recovery after": "Until coverage is back at 90% of that without the event",
    "A user's longest": "Each user's longest time without service, averaged over the users",
    "With batteries": "A share of the best placement forgives a station's absence",
    "Landed for good": "Stations that could not go on, for lack of charge",
    ".*, (all steps|final)$": "The objective, which is the learners' reward, on average",
}
# By kind of mobility.
USERS: Final = {
    "static": "still users",
    "random_walk": "walking users",
    "gauss_markov": "Gauss–Markov users",
    "random_waypoint": "random-waypoint users",
    "drift": "drifting users",
    "commute": "commuting users",
    "trace": "users of a trace",
}


def title(run: RunFiles) -> str:
    """Release 0.1.0 did not store the scenario's name, and a dict of tables has none."""
    fleets = [fleet for fleet in fleets_in(run.settings) if fleet.moves]
    learners = dict.fromkeys(fleet.settings["learner"]["kind"] for fleet in fleets)
    who = f"{' and '.join(learners)} learner{'s' * (len(learners) > 1)}" if learners else "towers"
    name = str(run.map.get("name", "")) or "Skycover run"
    mobility = run.settings["users"]["mobility"]["kind"]
    return f"{name}: {who}, {USERS.get(mobility, f'{mobility} users')}"


def _span(run: RunFiles) -> str:
    """Return the final span in words."""
    time, done = run.settings["time"], run.summary["steps_done"]
    which = "the last episode" if time["episodes"] > 1 else "the run"
    if run.summary.get("occupied_steps", done) < done:
        return f"the second half of {which} (up to when the last user leaves)"
    unit_s, unit = time_unit(time["steps"] * time["step_s"])
    start, end = (steps * time["step_s"] / unit_s for steps in (time["steps"] // 2, time["steps"]))
    return f"the second half of {which} ({start:.3g} to {end:.3g} {unit})"


def answer(run: RunFiles) -> Section:
    summary = run.summary
    if not summary["finished"]:
        text = f"The run stopped after {counted(summary['steps_done'], 'step')}, before its end."
        return Section("Answer", text)
    if (covered := summary["final_covered"]) is None:
        return Section("Answer", "Nobody is present in the last episode, so nobody is served.")
    present, towers = summary.get("final_present", summary["users"]), summary.get("towers", 0)
    counts = {"station": summary["stations"] - towers, "tower": towers}
    who = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    users = f"{present:,.0f} users" if present == summary["users"] else f"{present:,.1f} present"
    text = (
        f"Over {_span(run)}, {who} served {covered:,.1f} of {users} on average:"
        f" {covered / present:.1%}."
    )
    if summary.get("optimum_share") is not None and counts["station"]:
        text += _beside_the_best(summary)
    text += _about_events(summary)
    if told := summary.get("told_more"):
        text += f" The stations were told more than the link gives: {told}."
    return Section("Answer", text)


def _beside_the_best(summary: dict[str, Any]) -> str:
    amount, best = share_reached(summary), best_placement(summary).lower()
    text = f" That is {amount} of what the {best} would serve."
    if label := summary.get("objective_label"):
        text = f" On the objective ({label.lower()}), they reached {amount} of the {best}."
    low = summary.get("optimum_share_low") or summary["optimum_share"]
    if low > 1 and summary.get("between_sites_share"):
        text += " A station between two sites can serve more than on either."
    return text


def _about_events(summary: dict[str, Any]) -> str:
    keys = (key for key in summary if re.fullmatch(r"event_\d+_cost_user_s", key))
    if not (costs := [summary[key] for key in keys]) or None in costs:
        return ""
    who = "The event" if len(costs) == 1 else f"The {len(costs):,} events"
    text = f" {who} {'cost' if sum(costs) >= 0 else 'gained'} {user_time(abs(sum(costs)))}"
    outcome = summary.get("event_0_outcome") if len(costs) == 1 else None
    if outcome == "after_end":
        return " The event begins after the run's end."
    if outcome == "recovered":
        text += f", and coverage was back after {duration(summary['event_0_recovery_s'])}"
    return text + (", and coverage never came back." if outcome == "never_recovered" else ".")


def summary(run: RunFiles) -> Section:
    rows = [
        (name, value, next((say for key, say in MEANINGS.items() if re.match(key, name)), ""))
        for name, value in headline(figures_of(run), brief=False).items()
    ]
    return Section("Summary", f"“Final” means over {_span(run)}.", rows=rows)
