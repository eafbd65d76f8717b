"""A study's answer in a few sentences, for the terminal and for the report."""

from typing import Final

import numpy as np

from abm.analysis.paired import LEVEL, Effect, largest_gap, overall
from abm.analysis.statistics import NoTest
from abm.report.study.data import Comparison, Findings
from abm.report.study.words import LOWER, amount, p_is
from abm.report.units import counted
from abm.results.study import StudyFiles

MOST_PRINTED: Final = 48


def terminal_text(files: StudyFiles) -> str:
    """Return a small table of the means, if they are few, and the answer."""
    study, table = Findings(files), []
    keys = [key for key in dict.fromkeys((study.measure, *study.shares)) if key in study.figures]
    if 0 < len(study.numbers) <= MOST_PRINTED:
        rows = [["", *(study.titles[key] for key in keys)]]
        rows += ([study.name(n), *(study.cell(n, key) for key in keys)] for n in study.numbers)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [*("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows), ""]
    return "\n".join([*table, *answer(study)]).replace("\xa0", " ")


def answer(study: Findings) -> list[str]:
    """Return the finding first, and then what it rests on."""
    files, done = study.files, len(study.files.summaries)
    total = len(files.combinations) * len(files.seeds)
    design = (
        f"{counted(len(files.combinations), 'combination')}, {counted(len(files.seeds), 'seed')}"
    )
    finding = [_extremes(study), *_verdict(study), *_notes(study)] if study.measured else []
    if done < total:
        return [
            f"Unfinished: only {done:,} of {counted(total, 'run')} are in ({design}).",
            *finding,
        ]
    finding = finding or [f"No run has a figure {files.plan.measure}."]
    return [*finding, f"{counted(done, 'run')}: {design}."]


def _extremes(study: Findings) -> str:
    first, last = study.ranked[0], study.ranked[-1]
    if study.values(first).mean() == study.values(last).mean():
        return f"{study.title}: {study.cell(first)}."
    title = study.title + (", where lower is better" if study.better == LOWER else "")
    best, worst = study.ends
    ends = [_with_ties(study, number) for number in (first, last)]
    return f"{title}: {best} with {ends[0]}, {worst} with {ends[1]}."


def _with_ties(study: Findings, number: int) -> str:
    mean = study.values(number).mean()
    ties = sum(study.values(other).mean() == mean for other in study.ranked) - 1
    others = f" and {counted(ties, 'other')}" if ties else ""
    return f"{study.name(number)}{others} ({study.cell(number)})"


def _verdict(study: Findings) -> list[str]:
    if isinstance(test := study.test, NoTest):
        return [str(test)]
    leader, rivals = f"the {study.ends[0]}", int(np.sum(test.p[0, 1:] >= LEVEL))
    if test.numbers[0] != study.ranked[0]:
        leader = f"{study.name(test.numbers[0])}, {leader} on the seeds that all have,"
    lead = f"cannot tell {leader} from {counted(rivals, 'other')}"
    lead = lead if rivals else f"put {leader} ahead of all the others"
    if study.effects:
        effects = (_effect(study, test, each) for each in study.effects)
        return [f"Paired tests {lead}.", *effects]
    least = float(np.nanmin(test.p))
    method = f"paired t-tests with Holm's correction, smallest {p_is(least)}"
    if least < LEVEL:
        return [f"The combinations differ ({method}), and the tests {lead}."]
    hint = " The ANOVA suggests that more seeds would." if overall(test.values).p < LEVEL else ""
    return [f"These seeds show no difference between any two combinations ({method}).{hint}"]


def _effect(study: Findings, test: Comparison, effect: Effect) -> str:
    key, p = effect.name, p_is(effect.p)
    if key not in study.keys:
        *others, last_key = map(study.key_name, study.keys)
        keys = f"{', '.join(others)} and {last_key}"
        if effect.p >= LEVEL:
            return f"No interaction of {keys} is shown ({p})."
        return f"The effects of {keys} interact ({p})."
    if effect.p >= LEVEL:
        return f"No overall effect of {study.key_name(key)} is shown ({p})."
    groups, means = study.along([key]), dict(zip(test.numbers, test.blocks.means, strict=True))
    table = np.full((len(groups), len(study.labels[key])), np.nan)
    for row, numbers in zip(table, groups.values(), strict=True):
        row[[study.place(n, key) for n in numbers]] = [means.get(n, np.nan) for n in numbers]
    first, last, gap = largest_gap((study.better or 1) * table)
    size = study.difference(amount(gap, study.measure))
    way, labels = "lower" if study.better == LOWER else "higher", study.levels(key, with_unit=True)
    gain = f"{size} {way} with {labels[first]} than with {labels[last]}"
    return f"Effect of {study.key_name(key)} ({p}): on average, {gain}."


def _notes(study: Findings) -> list[str]:
    notes, key, leader = [], study.measure, study.ranked[0]
    if study.share_misleads:
        why = "The optimum depends on what each learner did"
        notes.append(f"{why}, so {key} ranks them, in place of {study.files.plan.measure}.")
    elif study.stands_in:
        notes.append(f"No run has a figure {study.files.plan.measure}; {key} stands in.")
    if study.optimum_follows and "optimum_share" in study.figures and not study.share_misleads:
        notes.append("The optimum depends on what each learner did, so its share ranks nobody.")
    if never := int(study.never[key].sum()) if key in study.never else 0:
        what = "never settled" if key == "settled_step" else "never recovered"
        worst = amount(np.nanmax(study.figures[key]), key)
        notes.append(f"Counted as the worst, at {worst}: {counted(never, 'run')} that {what}.")
    if late := study.after_end.get(study.files.plan.measure):
        notes.append(f"Left out, for ending before that event: {counted(late, 'run')}.")
    explained = study.after_end.get(key, 0) + np.isfinite(study.figures[key]).sum()
    if lacking := len(study.files.summaries) - explained:
        notes.append(f"Left out, for having no {key}: {counted(lacking, 'run')}.")
    if study.unproved:
        runs = counted(study.unproved, "run")
        notes.append(f"The optimum is not proved in {runs}, so a share of it is a range.")
    if leader in study.lifted and ("covered" in key or "optimum" in key or "shortfall" in key):
        fair = max(study.measured, key=study.share_on_sites)
        notes.append(
            f"{study.name(leader)} gains from flying between the sites, which is no sign of skill:"
            f" on them, the highest share is with {study.name(fair)}"
            f" ({study.cell(fair, 'on_sites_share')})."
        )
    return [*notes, study.footnote] if study.footnote else notes
