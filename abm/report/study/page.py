"""A study's report: which sections it has, and what each says."""

from pathlib import Path
from typing import Final

from abm.analysis.statistics import NoTest
from abm.learning.told import MARK
from abm.report.fleets import fleets_in
from abm.report.page import Section, render, write_page
from abm.report.study import curves, hindsight, plots, tables, trend, verdicts
from abm.report.study.answer import answer
from abm.report.study.curves import MOST_NAMED, MOST_PANELS, Plot
from abm.report.study.data import Findings
from abm.report.study.series import MOST_STATIONS, WINDOWS, Series
from abm.report.style import styled
from abm.results.study import StudyFiles, scenario_name

MOST_FAILURES: Final = 200
MOST_SINGLE_RUNS: Final = 6


def write_report(files: StudyFiles, folder: Path) -> Path:
    return write_page(files.plan.title, sections(files), folder)


def notebook_html(files: StudyFiles) -> str:
    return render(files.plan.title, sections(files))


def sections(files: StudyFiles) -> dict[str, Section]:
    study = Findings(files)
    parts = {"answer": Section("Answer", "\n".join(answer(study))), "failures": _failures(study)}
    if study.measured:
        with styled(files.plan.figure_columns):
            parts |= {"means": tables.means(study), **_measure(study)}
            parts |= hindsight.sections(study) | _curves(study) | _tests(study)
            parts["convergence"] = tables.convergence(study)
            for number, section in enumerate(tables.other_measures(study)):
                parts[f"measures_{number}"] = section
            if not isinstance(study.test, NoTest):
                parts["tukey"] = tukey = verdicts.tukey(study, study.test)
                tukey.figure, tukey.data = plots.tukey_plot(study, study.test)
        if files.plan.step_anova:
            parts["step_anova"] = verdicts.step_anova(study)
    parts["combinations"] = _combinations(study)
    kept = {name: section for name, section in parts.items() if section}
    for section in kept.values() if study.footnote else ():
        section.footnote = study.footnote if MARK in f"{section.rows}{section.data}" else ""
    return kept


def _first(shown: int, total: int, what: str) -> str:
    return f" The first {shown} of {total:,} {what} are shown." if total > shown else ""


def _drawn(title: str, text: str, plot: Plot) -> Section:
    return Section(title, text, plot[0], data=plot[1])


def _curves(study: Findings) -> dict[str, Section]:
    series, text = Series(study), "Means over the seeds, with their 95% intervals."
    cases = text + _first(MOST_PANELS, len(study.groups), "cases")
    if max(map(len, study.groups.values())) > MOST_NAMED:
        cases += f" A panel holds up to {MOST_NAMED} values, evenly picked."
    what = "objective" if study.objective else "coverage"
    parts = {"coverage": _drawn(f"Global {what}", cases, curves.coverage(series))}
    if "optimum_share" in study.figures:
        cases += (
            f" Each run is divided by its own optimum: the best placement {study.optimum_where}"
            f"{' that was found' if study.unproved else ''}. Where users move, that is known only"
            " at the instants that were solved, and a dot is their mean in one of"
            f" {WINDOWS} windows of the last episode."
        )
        if (plot := curves.share(series))[1]:
            parts["share"] = _drawn("Share of the optimum", cases, plot)

    numbers = curves.spaced(study.numbers, MOST_PANELS)
    if len(fleets := fleets_in(study.settings(numbers[0]))) == 1:
        text += _first(MOST_STATIONS, len(fleets[0].numbers), "stations")
    if len(numbers) < len(study.numbers):
        text += f" The panels are {len(numbers)} of the {len(study.numbers):,} combinations."
    parts["local_coverage"] = _drawn(f"Local {what}", text, curves.local_coverage(series, numbers))

    if len(study.numbers) <= MOST_SINGLE_RUNS:
        text = "The first seed of each combination: the swings that a mean over seeds hides."
        parts["single_runs"] = _drawn("Single runs", text, curves.single_runs(series))
    return parts


def _measure(study: Findings) -> dict[str, Section]:
    parts = {}
    if key := study.trend_key:
        panels = trend.panels(study, key)
        text = f"{study.title}: means over the seeds, with their 95% intervals."
        text += _first(MOST_PANELS, len(panels), "panels")
        text += _first(MOST_NAMED, max(map(len, panels.values())), "lines")
        parts["trend"] = _drawn(f"Trend with {study.key_name(key)}", text, trend.trend(study, key))
    if len(study.keys) > 1:
        text = f"{study.title}: the mean over the seeds."
        parts["heat_map"] = _drawn("Heat map", text, plots.heat_map(study))
    text = (
        f"{study.title}, of each run. A box holds the middle half of the seeds, and its"
        " line is their median." + _first(plots.MOST_ROWS, len(study.measured), "combinations")
    )
    return parts | {"box_plot": _drawn("Box plot", text, plots.box_plot(study))}


def _tests(study: Findings) -> dict[str, Section]:
    parts = {"leaders": verdicts.leaders(study)} if len(study.keys) > 1 else {}
    if not isinstance(study.test, NoTest):
        parts["pairs"] = verdicts.pairs(study, study.test)
    return parts | {"anova": verdicts.anova(study)}


def _failures(study: Findings) -> Section | None:
    failures = study.files.plan.failures
    text = "These are in no figure or test." + _first(MOST_FAILURES, len(failures), "failures")
    rows = [
        [study.name(each.combination), each.seed, each.cause] for each in failures[:MOST_FAILURES]
    ]
    return (
        Section("Failed runs", text, header=("Run", "Seed", "Cause"), rows=rows) if rows else None
    )


def _combinations(study: Findings) -> Section:
    files = study.files
    rows = [
        [
            scenario_name(number),
            study.name(number),
            *(level.value for level in files.levels(number).values()),
        ]
        for number in files.combinations
    ]
    command = f"python -m abm.run {scenario_name(0)} --set seed={files.seeds[0]}"
    text = f"To repeat a run in full, from the study's folder: {command}"
    return Section("Combinations", text, header=("Scenario file", "Name", *files.vary), rows=rows)
