"""A study's runs, arranged for its report: names, groups, and figures by seed."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np

from abm.analysis.paired import Effect, key_effects, pair_p
from abm.analysis.statistics import Blocks, NoTest
from abm.kernels import Bools, Floats
from abm.learning.told import MARK, TOLD, footnote
from abm.report.service_words import objective_unit
from abm.report.study.words import (
    COUNT_OF,
    amount,
    better,
    in_points,
    interval,
    key_words,
    title,
    unit_of,
)
from abm.results.study import StudyFiles, Value

LONGEST: Final = 40
# The share of the optimum that flying between the sites may add before the report says so.
BETWEEN_SITES_GAIN: Final = 0.05
AGAINST_OPTIMUM: Final = re.compile(r"(optimum|on_sites)_share|(final_)?shortfall_")


@dataclass(frozen=True)
class Comparison:
    """Some combinations, the best first, on the seeds that they all have."""

    numbers: list[int]
    values: Floats
    blocks: Blocks
    p: Floats


def is_objective(key: str) -> bool:
    return bool(
        re.fullmatch(
            r"(mean|final|episode|optimum|anywhere|fixed|foresight)_objective(_bound)?", key
        )
    )


def _brief(levels: list[Value]) -> list[str]:
    """Return a key's labels, rounded, grouped or cut where they are long, and still distinct."""
    labels = [
        f"{int(level.label):,}"
        if level.label == level.value and re.fullmatch(r"\d{5,}", level.label)
        else re.sub(r"\d+\.\d{7,}", lambda number: f"{float(number[0]):.4g}", level.label)
        for level in levels
    ]
    if len(set(labels)) < len(labels):
        labels = [level.label for level in levels]
    return [
        label if len(label) <= LONGEST else f"{label[: LONGEST - 5]}… #{place + 1}"
        for place, label in enumerate(labels)
    ]


class Findings:
    """Combinations go by their numbers. Those without a finished run are left out."""

    def __init__(self, files: StudyFiles) -> None:
        self.files = files
        self.numbers = sorted({number for number, _ in files.summaries})
        self.keys = [key for key, levels in files.vary.items() if len(levels) > 1]
        self.labels = {key: _brief(levels) for key, levels in files.vary.items()}
        self._settings: dict[int, dict[str, Any]] = {}
        self._untold_names: dict[tuple[str, ...], set[str]] = {}
        # What a combination's learner is told beyond the link, if anything.
        self.told: dict[int, str] = {}
        # By figure: the runs that never got there, and how many ended before its event.
        self.never: dict[str, Bools] = {}
        self.after_end: dict[str, int] = {}
        self.figures: dict[str, Floats] = {}
        # The label and the unit of each run's objective; None for the count.
        self._objectives: set[tuple[str, str] | None] = set()
        self._gather()
        # That of all runs. The count has figures of its own, and unlike ones cannot be compared.
        self.objective = next(iter(self._objectives)) if len(self._objectives) == 1 else None
        if not self.objective:
            self.figures = {k: each for k, each in self.figures.items() if not is_objective(k)}
        # With batteries, say, a learner can raise its share by lowering its own optimum.
        self.optimum_follows = bool(np.any(self.figures.get("optimum_follows_learner") == np.True_))
        self.share_misleads = self.optimum_follows and bool(
            AGAINST_OPTIMUM.match(files.plan.measure)
        )
        wanted = "final_objective" if self.share_misleads else files.plan.measure
        if is_objective(wanted) and not self.objective:
            wanted = wanted.replace("_objective", "_covered")
        self.measure = wanted if wanted in self.figures else "final_covered"
        # Where every run's objective is the count, that is the figure asked for.
        same = self.measure == wanted and self._objectives <= {None}
        self.stands_in = self.measure != files.plan.measure and not same
        self.better = better(self.measure)
        self.ends = ("best", "worst") if self.better else ("highest", "lowest")
        self.footnote = footnote(self.told.values())
        # The unit of its figures and curves: its size, and its name.
        self.objective_size, self._objective_unit = 1.0, ""
        if self.objective:
            size = float(np.nanmean(np.abs(self.figures.get("mean_objective", np.zeros(1)))))
            self.objective_size, self._objective_unit = objective_unit(self.objective[1], size)
        self._units: dict[str, str] = {}
        self.titles = {key: self._to_its_unit(key) for key in self.figures}

    def _gather(self) -> None:
        """Take each figure of the summaries, by combination and seed; NaN where there is none."""
        files, worst = self.files, dict[str, float]()
        columns = {seed: column for column, seed in enumerate(files.seeds)}
        shape = len(files.combinations), len(columns)
        for number, seed in files.summaries:
            summary, place = files.summary(number, seed), (number, columns[seed])
            if told := summary["told_more"] if "told_more" in summary else self._told(number):
                self.told[number] = told
            label = summary.get("objective_label")
            self._objectives.add(None if label is None else (label, summary["objective_unit"]))
            for key, value in summary.items():
                most, event = self._most(number, summary, key), re.match(r"event_\d+_(end_)?", key)
                if event and summary.get(f"{event[0]}outcome") == "after_end":
                    self.after_end[key] = self.after_end.get(key, 0) + 1
                elif not isinstance(value, str) and (value, most) != (None, None):
                    if key not in self.figures:
                        self.figures[key] = np.full(shape, np.nan)
                    self.figures[key][place] = np.inf if value is None else value
                    worst[key] = max(worst.get(key, 0), most or 0)
        for key, values in self.figures.items():
            if (never := np.isinf(values)).any():
                self.never[key], values[never] = never, worst[key]

    @property
    def optimum_where(self) -> str:
        """Say whether the optimum is held to the sites."""
        known = self.figures.get("optimum_anywhere", np.zeros(1))
        if not (anywhere := known[~np.isnan(known)] > 0).any():
            return "on the sites"
        return "anywhere" if anywhere.all() else "on the sites, or in free flight anywhere"

    def _told(self, number: int) -> str | None:
        """Release 0.1.0 did not record it."""
        reward = self.settings(number)["learner"].get("reward")
        return TOLD["measures_alone"] if reward == "difference" else None

    def _most(self, number: int, summary: dict[str, Any], key: str) -> float | None:
        """Return the most that a figure can be, if it is the wait for what may never happen."""
        if key == "settled_step":
            return None if summary["settled"] is None else summary["steps_done"]
        if not (found := re.fullmatch(r"event_(\d+)(_end)?_recovery_s", key)):
            return None
        settings = self.settings(number)
        event, time = settings["events"][int(found[1])], settings["time"]
        from_s = event["at_s"] + (event["for_s"] if found[2] else 0)
        left_s = time["steps"] * time["step_s"] - from_s
        # Release 0.1.0 gave no outcome, and judged any event after the run's start.
        judged = left_s > 0 and event["at_s"] > 0
        outcome = summary.get(key.replace("recovery_s", "outcome"), judged)
        return left_s if outcome and outcome != "after_end" else None

    def _to_its_unit(self, key: str) -> str:
        """Scale a figure to the unit that suits it. Return its title, with that unit."""
        size, unit = unit_of(key, float(np.nanmean(np.abs(self.figures[key]))))
        name = title(key)
        if self.objective and is_objective(key):
            size, unit = self.objective_size, self._objective_unit
            name = name.replace("Objective", self.objective[0])
        self.figures[key] /= size
        self._units[key] = unit
        return f"{name} ({unit})" if unit else name

    def curve_title(self, of_count: str) -> str:
        """Return the name of what the curves show: the objective, or else the count."""
        if not self.objective:
            return of_count
        return self.objective[0] + (f" ({self._objective_unit})" if self._objective_unit else "")

    @property
    def title(self) -> str:
        """The measure's."""
        return self.titles[self.measure]

    def difference(self, text: str) -> str:
        """Add the unit to a difference in the measure, as `amount` or `interval` printed it."""
        unit = "users" if self.measure.endswith(("_covered", "_users")) else ""
        unit = self._units[self.measure] or unit
        return f"{text}\xa0{unit}" if unit else in_points(text)

    def values(self, number: int, key: str = "") -> Floats:
        """Return a figure, by default the measure, of those runs of a combination that have it."""
        row = self.figures[key][number] if (key := key or self.measure) in self.figures else None
        return np.empty(0) if row is None else row[~np.isnan(row)]

    def cell(self, number: int, key: str = "") -> str:
        """Print a figure's mean and interval, with what they leave unsaid."""
        values, text = self.values(number, key := key or self.measure), ""
        if key == "settled" and len(values):
            return f"{values.sum():.0f} of {len(values)}"
        if len(values) and not self.values(number, "optimum_proved").all():
            bounds = self.values(number, "optimum_bound")
            if key == "optimum_share" and len(bounds) == len(values):
                low = self.values(number, "optimum_share_low")
                if not self._objectives - {None}:  # release 0.1.0 did not store it
                    low = self.values(number, "final_covered") / bounds
                text = f"{amount(low.mean(), key)} to " if len(low) else ""
            elif key in ("optimum_covered", "optimum_objective") or "shortfall" in key:
                text = "at least "
        text += in_points(interval(values, key)) if key == "share_swing" else interval(values, key)
        if key in self.never and (never := self.never[key][number].sum()):
            text = "never" if never == len(values) else f"{text} ({never} never)"
        some = 0 < len(values) < len(self.values(number, "seed"))
        return text + (f" (n\xa0=\xa0{len(values)})" if some else "")

    @cached_property
    def measured(self) -> list[int]:
        """The combinations that have the measure."""
        return [number for number in self.numbers if len(self.values(number))]

    @cached_property
    def ranked(self) -> list[int]:
        """The same, from the best to the worst, or else from the highest."""
        return sorted(self.measured, key=lambda n: -(self.better or 1) * self.values(n).mean())

    @cached_property
    def unproved(self) -> int:
        """How many runs have an optimum that is not proved."""
        return int(np.sum(self.figures.get("optimum_proved") == np.False_))

    def share_on_sites(self, number: int) -> float:
        return float(shares.mean()) if len(shares := self.values(number, "on_sites_share")) else 0

    @cached_property
    def lifted(self) -> set[int]:
        """The combinations whose share owes much to flying between the sites."""
        shares = {number: self.values(number, "optimum_share_low") for number in self.numbers}
        return {
            number
            for number, each in shares.items()
            if len(each) and each.mean() > min(1, self.share_on_sites(number) + BETWEEN_SITES_GAIN)
        }

    @property
    def shares(self) -> list[str]:
        """The shares of the optimum that stand beside the measure."""
        return ["optimum_share", "on_sites_share"] if self.lifted else ["optimum_share"]

    def compare(self, numbers: list[int]) -> Comparison | NoTest:
        numbers = [number for number in numbers if len(self.values(number))]
        values = self.figures[self.measure][numbers]
        values = values[:, ~np.isnan(values).any(axis=0)]
        order = np.argsort(-(self.better or 1) * values.sum(axis=1), kind="stable")
        try:
            blocks = Blocks(values := values[order])
        except NoTest as reason:
            return reason
        return Comparison([numbers[place] for place in order], values, blocks, pair_p(values))

    @cached_property
    def test(self) -> Comparison | NoTest:
        return self.compare(self.measured)

    @cached_property
    def effects(self) -> list[Effect]:
        """With several keys, the test of each, and of their interaction."""
        if len(self.keys) < 2 or isinstance(test := self.test, NoTest):
            return []
        places = {key: np.array([self.place(n, key) for n in test.numbers]) for key in self.keys}
        return key_effects(test.values, places)

    def place(self, number: int, key: str) -> int:
        """Return which of a key's values a combination has."""
        return self.files.plan.combinations[number].levels[list(self.files.vary).index(key)]

    def name(self, number: int, keys: list[str] | None = None) -> str:
        """Name a combination by some keys: by default, by all that vary."""
        words = [self._word(number, key) for key in (self.keys if keys is None else keys)]
        name = ", ".join(words) or ("All runs" if keys is None else "")
        # A name that several combinations share is marked only if they all are.
        marked = number in self.told and (keys is None or name not in self._untold(tuple(keys)))
        return f"{name}\xa0{MARK}" if marked and name else name

    def _untold(self, keys: tuple[str, ...]) -> set[str]:
        if keys not in self._untold_names:
            others = (number for number in self.numbers if number not in self.told)
            self._untold_names[keys] = {self.name(number, list(keys)) for number in others}
        return self._untold_names[keys]

    def _word(self, number: int, key: str) -> str:
        place = self.place(number, key)
        if self._is_named(key, place):
            return self.labels[key][place]
        name, value = self.key_name(key), self._with_unit(key, place)
        if name.startswith(COUNT_OF) and value != "none":
            return f"{value} {name.removeprefix(COUNT_OF).removesuffix('s' * (value == '1'))}"
        return f"{name} = {value}"

    def _is_named(self, key: str, place: int) -> bool:
        """Whether a value's label speaks for itself: a kind's, a table's, or the user's own."""
        level = self.files.vary[key][place]
        return level.label != level.value or key.endswith(("kind", "scenario"))

    def _with_unit(self, key: str, place: int) -> str:
        label, (_, unit) = self.labels[key][place], self._key_words[key]
        is_number = not self._is_named(key, place) and label != "none"
        return f"{label} {unit}" if unit and is_number else label

    @cached_property
    def _key_words(self) -> dict[str, tuple[str, str]]:
        """Each key by its last part, or by all of them where two keys end alike."""
        short = [key_words(key) for key in self.files.vary]
        return {
            key: each if short.count(each) == 1 else key_words(key, len(key))
            for key, each in zip(self.files.vary, short, strict=True)
        }

    def levels(self, key: str, with_unit: bool = False) -> list[str]:
        """Return a key's labels, marked where every combination with that value is told more."""
        plain = {self.place(number, key) for number in self.numbers if number not in self.told}
        marked = {self.place(number, key) for number in self.told} - plain
        return [
            (self._with_unit(key, place) if with_unit else label)
            + (f"\xa0{MARK}" if place in marked else "")
            for place, label in enumerate(self.labels[key])
        ]

    def key_name(self, key: str) -> str:
        return self._key_words[key][0]

    def key_title(self, key: str) -> str:
        words, unit = self._key_words[key]
        return words[:1].upper() + words[1:] + (f" ({unit})" if unit else "")

    @cached_property
    def line_keys(self) -> list[str]:
        """The key whose values share a panel: the learner's, or else the last. None if none."""
        few = [key for key in self.keys if len(self.files.vary[key]) <= 16] or self.keys
        return ([key for key in few if key.startswith("learner")] or few)[-1:]

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The combinations that differ only in the line key, by the name of what they share."""
        return self.along(self.line_keys)

    def along(self, keys: list[str]) -> dict[str, list[int]]:
        others = [key for key in self.keys if key not in keys]
        groups: dict[str, list[int]] = {}
        for number in self.numbers:
            groups.setdefault(self.name(number, others), []).append(number)
        return groups

    @cached_property
    def trend_key(self) -> str | None:
        """The last key whose values are three numbers or more."""
        numeric = [
            key
            for key, levels in self.files.vary.items()
            if len(levels) >= 3 and all(type(level.cell) in (int, float) for level in levels)
        ]
        return numeric[-1] if numeric else None

    def seeds(self, number: int) -> list[int]:
        return [seed for seed in self.files.seeds if (number, seed) in self.files.summaries]

    def settings(self, number: int) -> dict[str, Any]:
        """Return the tables of a combination's scenario."""
        if number not in self._settings:
            self._settings[number] = self.files.settings(number)
        return self._settings[number]
