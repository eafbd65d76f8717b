"""A run's summary in words, for the terminal and for the report."""

import re
from typing import Any, Final

from abm.report.service_words import objective_amount, objective_lines, service_lines, span_title
from abm.report.units import counted, duration, from_to, length_unit, user_time
from abm.results.reader import RunFiles

DETAILS: Final = {
    "policy_change_rate": ("Updates that changed a choice", "{:.2%}"),
    "demand_change_per_h": ("Change of demand", "{:.2%} of users an hour"),
    "rarely_served_share": ("Users who are rarely served", "{:.1%}"),
}
EVENT_TITLES: Final = {
    "cost_user_s": "Cost of event {}",
    "during_cost_user_s": "Cost while event {} lasts",
    "unavoidable_user_s": "Unavoidable cost of event {}",
    "learner_user_s": "Learner's cost of event {}",
    "before_covered": "Covered before event {}",
    "during_covered": "Covered during event {}",
    "after_covered": "Covered after event {}",
    "without_covered": "Covered meanwhile without event {}",
    "recovery_s": "Recovery after event {} begins",
    "end_recovery_s": "Recovery after event {} ends",
    "outcome": "Outcome of event {}",
    "end_outcome": "Outcome of event {}'s end",
}
OUTCOMES: Final = {
    "no_fall": "no fall, so none needed",
    "never_recovered": "never came back",
    "after_end": "after the run's end",
}
MOST_EVENTS: Final = 3  # in brief
# The share that flying between sites may add before the summary says so, or warns.
NOTABLE_GAIN, MISLEADING_GAIN = 0.02, 0.1


def figures_of(run: RunFiles) -> dict[str, Any]:
    """Return a run's summary, with its episodes and best.npz's best placement anywhere."""
    best = run.arrays("best")
    anywhere = {key: each.item() for key, each in best.items() if key.startswith("anywhere_")}
    return run.summary | anywhere | {"episodes": run.settings["time"]["episodes"]}


def headline(summary: dict[str, Any], brief: bool = True) -> dict[str, str]:
    """Return a line for each figure that the run has. One of release 0.1.0 lacks some keys."""
    length, episodes = counted(summary["steps_done"], "step"), summary.get("episodes", 1)
    length += f" in {episodes:,} episodes" if episodes > 1 and summary["finished"] else ""
    ending = "" if summary["finished"] else ", unfinished"
    lines = {"World": _world(summary), "Run": f"{length}, seed {summary['seed']}{ending}"}
    if empty := summary["steps_done"] - summary.get("occupied_steps", summary["steps_done"]):
        lines["Nobody present"] = f"{counted(empty, 'step')}, which the means leave out"
    if summary.get("told_more"):
        lines["Told more than the link gives"] = summary["told_more"]
    for label, span in (("Covered, all steps", "mean"), ("Covered, final", "final")):
        if summary[f"{span}_covered"] is not None:
            lines[label] = _covered(summary, span)
    fleets = {fleet_of(key): users for key, users in summary.items() if fleet_of(key)}
    if fleets and None not in fleets.values():
        served = (f"{name} {users:,.1f}" for name, users in fleets.items())
        lines["Covered by fleet, final"] = ", ".join(served)
    lines |= objective_lines(summary)
    if summary["optimum_covered"] is not None:
        lines |= _optimum(summary) | _anywhere(summary)
    lines |= _hindsight(summary)
    lines |= service_lines(summary, brief)
    if "propulsion_wh" in summary:
        lines |= _energy(summary)
    if not brief:
        lines |= _details(summary)
    events = [key.split("_")[1] for key in summary if re.fullmatch(r"event_\d+_recovery_s", key)]
    if brief and len(events) > MOST_EVENTS:
        costs = [summary.get(f"event_{number}_cost_user_s") for number in events]
        total = "" if None in costs else f"{user_time(sum(filter(None, costs)))} in all; "
        return lines | {f"Cost of {len(events):,} events": f"{total}each is in summary.json"}
    for number in events:
        lines |= _event(summary, number)
    return lines


def best_placement(summary: dict[str, Any]) -> str:
    """Name the optimum of a run."""
    return f"Best placement {_where(summary)}"


def _where(summary: dict[str, Any]) -> str:
    return "anywhere" if summary.get("optimum_anywhere") else "on the sites"


def fleet_of(key: str) -> str | None:
    """Return the fleet whose final coverage a summary's key holds, if any."""
    found = re.fullmatch(r"fleet_(.+)_covered", key)
    return found[1] if found else None


def _world(summary: dict[str, Any]) -> str:
    towers = summary.get("towers", 0)
    flown = summary["stations"] - towers
    sites = summary["sites"] if flown and not summary.get("optimum_anywhere") else 0
    counts = {"user": summary["users"], "station": flown, "tower": towers, "site": sites}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def event_title(key: str) -> str | None:
    """Return the title of a summary's key, if it is an event's."""
    event = re.fullmatch(r"event_(\d+)_(\w+)", key)
    if event and event[2] in EVENT_TITLES:
        return EVENT_TITLES[event[2]].format(event[1])
    return span_title(key)


def _covered(summary: dict[str, Any], span: str) -> str:
    covered, users = summary[f"{span}_covered"], summary["users"]
    present = summary.get(f"{span}_present", users)
    whom = "" if present == users else f" of the {present:,.1f} present"
    return f"{covered:,.1f} users ({covered / present:.1%}{whom})"


def _optimum(summary: dict[str, Any]) -> dict[str, str]:
    best, bound, proved = (summary[f"optimum_{name}"] for name in ("covered", "bound", "proved"))
    known = f"{best:,.1f} users (proved)"
    if not proved:
        known = from_to(f"{best:,.1f} users", f"{bound:,.1f} users") + " (not proved)"
    if "objective_label" in summary:
        known = _best_objective(summary)
    lines = {f"Best {_where(summary)}, final": known}
    if (share := summary.get("optimum_share")) is None:
        return lines
    low, on_sites = summary.get("optimum_share_low") or share, summary.get("on_sites_share")
    text = share_reached(summary)
    between = summary.get("between_sites_share")
    gain, least = low - on_sites if between else 0, "" if proved else "at least "
    if gain > MISLEADING_GAIN or (gain > NOTABLE_GAIN and low > 1):
        lifted = f"flying between them ({between:.0%} of the time) lifts it to {text}"
        text = f"{least}{on_sites:.1%} on the sites; {lifted}, which is no sign of skill"
    elif gain > NOTABLE_GAIN:
        text += f" ({least}{on_sites:.1%} with each station at its nearest site)"
    return lines | {"Share of it reached": text}


def share_reached(summary: dict[str, Any]) -> str:
    """Spell a run's share of the optimum: a range, where the optimum is not proved."""
    share = f"{summary['optimum_share']:.1%}"
    if summary.get("optimum_objective_bound", 0) is None:
        return f"at most {share}"
    return from_to(f"{low:.1%}", share) if (low := summary.get("optimum_share_low")) else share


def _best_objective(summary: dict[str, Any]) -> str:
    best, bound = summary["optimum_objective"], summary["optimum_objective_bound"]
    text = objective_amount(summary, best)
    if summary["optimum_proved"]:
        return f"{text} (proved)"
    if bound is None:
        return f"at least {text} (not proved)"
    return f"{from_to(text, objective_amount(summary, bound))} (not proved)"


def _energy(summary: dict[str, Any]) -> dict[str, str]:
    propulsion_kwh, payload_kwh = summary["propulsion_wh"] / 1e3, summary["payload_wh"] / 1e3
    lines = {"Energy": f"{propulsion_kwh:,.3f} kWh to fly, {payload_kwh:,.3f} kWh for the payload"}
    if per_kwh := summary["user_hours_per_kwh"]:
        lines["Energy"] += f"; {per_kwh:,.1f} user-hours a kWh"
    if bits_per_joule := summary.get("bits_per_joule"):
        lines["Energy efficiency, final"] = f"{bits_per_joule:,.0f} bit/J"
    if summary.get("on_station_share") is None:
        return lines
    lines["On station"] = f"{summary['on_station_share']:.1%} of the time"
    if (final := summary["final_on_station"]) is not None:
        fewest = summary["fewest_on_station"]
        lines["On station"] += f"; final: {final:,.2f} stations, never fewer than {fewest:,}"
    if landings := summary["landed_for_good"]:
        first = duration(summary["first_landing_s"])
        lines["Landed for good"] = f"{counted(landings, 'landing')}, the first after {first}"
    if summary["optimum_covered"] is not None:
        lines["With batteries"] = "the best leaves out stations that are away, so compare coverage"
    return lines


def _anywhere(summary: dict[str, Any]) -> dict[str, str]:
    if (gain := summary.get("anywhere_gain_share")) is None:
        return {}
    more = f"{'' if summary['anywhere_proved'] else 'at least '}{gain:.1%} more"
    if "objective_label" in summary:
        text = f"{more} of the objective than on the sites"
    else:
        users = round(summary["anywhere_covered"])
        text = f"{counted(users, 'user')}, {more} than the {users / (1 + gain):,.0f} on the sites"
    return {"Best anywhere": f"at the last sample, {text}"}


def _hindsight(summary: dict[str, Any]) -> dict[str, str]:
    titles = {"fixed": "Best fixed placement, final", "foresight": "With foresight, final"}
    lines = {
        title: objective_amount(summary, value)
        for name, title in titles.items()
        if (value := summary.get(f"{name}_objective")) is not None
    }
    return lines | ({"Hindsight": note} if (note := summary.get("hindsight_note")) else {})


def _event(summary: dict[str, Any], number: str) -> dict[str, str]:
    prefix, lines = f"event_{number}_", {}
    event = {key.removeprefix(prefix): summary[key] for key in summary if key.startswith(prefix)}
    if event.get("outcome") == "after_end":
        return {f"Event {number}": "never happened: it begins after the run's end"}
    levels = {name: event.get(f"{name}_covered") for name in ("before", "during", "after")}
    told = {name: f"{users:,.1f} {name}" for name, users in levels.items() if users is not None}
    if event.get("without_covered") is not None:
        told["during"] += f" ({event['without_covered']:,.1f} without it)"
    if told:
        lines[f"Covered around event {number}"] = ", ".join(told.values())
    if event.get("cost_user_s") is not None:
        lines |= _costs(event, number, summary["event_costs_shared"])
    for end in ("", "end_"):
        taken_s, outcome = event.get(f"{end}recovery_s"), event.get(f"{end}outcome")
        if f"{end}recovery_s" in event:
            taken = "not measured" if taken_s is None else duration(taken_s)
            title = EVENT_TITLES[f"{end}recovery_s"].format(number)
            lines[title] = OUTCOMES.get(outcome or "", taken)
    return lines


def _costs(event: dict[str, Any], number: str, shared: bool) -> dict[str, str]:
    cost, during = event["cost_user_s"], event["during_cost_user_s"]
    unavoidable = event["unavoidable_user_s"] or 0
    size = max(map(abs, (cost, during, unavoidable)))
    text = user_time(cost, size)
    if during != cost:
        text = f"{user_time(during, size)} while it lasted, {text} by the episode's end"
    text += ": a gain" if max(cost, during) < 0 else ""
    lines = {f"Cost of event {number}": text + (" (its part of all events')" if shared else "")}
    if unavoidable:
        best, own = user_time(unavoidable, size), user_time(cost - unavoidable, size)
        lines[f"Parts of event {number}'s cost"] = f"{best} at the optimum, {own} the learner's"
    return lines


def _details(summary: dict[str, Any]) -> dict[str, str]:
    lines = {}
    in_users = "objective_label" not in summary  # else the best placement may well serve fewer
    if in_users and summary["optimum_covered"] is not None:
        least = "" if summary["optimum_proved"] else "at least "
        final = summary["optimum_covered"] - summary["final_covered"]
        lines["Shortfall, final"] = f"{least}{final:z,.1f} users"
        whole = f"{least}{summary['shortfall_users']:z,.1f} users"
        if (best := summary.get("episode_optimum_covered")) is not None:
            whole += f" (best {best:,.1f}, covered {summary['episode_covered']:,.1f})"
        span = "all steps" if summary.get("episodes") == 1 else "whole last episode"
        lines[f"Shortfall, {span}"] = whole
    if summary.get("settled") is not None:
        lines["Share of the optimum is steady"] = _steadiness(summary)
    for key, (label, wording) in DETAILS.items():
        if summary.get(key) is not None:
            lines[label] = wording.format(summary[key])
    unit_m, unit = length_unit(summary["distance_flown_m"])
    lines["Distance flown, all steps"] = f"{summary['distance_flown_m'] / unit_m:,.0f} {unit}"
    return lines


def _steadiness(summary: dict[str, Any]) -> str:
    if summary["settled"]:
        return f"from step {summary['settled_step']:,}"
    if (swing := summary.get("share_swing")) is None:
        return "no"
    return f"no: in the second half it strays up to {100 * swing:.1f} points from its mean"
