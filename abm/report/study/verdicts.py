"""A study's tables of tests: those that its verdicts rest on, and the HAPS paper's beside them."""

from itertools import combinations
from typing import Final

import numpy as np

from abm.analysis.paired import LEVEL, Effect, holm, overall
from abm.analysis.statistics import NoTest, Term, one_way
from abm.report.page import Section
from abm.report.study.data import Comparison, Findings
from abm.report.study.words import MISSING, amount, interval, p_value
from abm.report.units import counted

MOST_FOR_ALL_PAIRS: Final = 12
MOST_PAIRS: Final = 64
COMPARISON: Final = "For comparison only"
PAIR_HEADER: Final = ("Difference", "Ahead on", "p", "They differ")
EFFECT_HEADER: Final = ("Source", "Sum of squares", "Degrees of freedom", "ε", "F", "p")
ANOVA_HEADER: Final = ("Source", "Sum of squares", "Degrees of freedom", "Mean square", "F", "p")


def _pair(study: Findings, test: Comparison, first: int, second: int, p: float) -> list[str]:
    differences = test.values[first] - test.values[second]
    ahead = np.sum((study.better or 1) * differences > 0)
    return [
        study.difference(interval(differences, study.measure)),
        f"{ahead:,} of {len(differences):,} seeds".replace(" ", "\xa0"),
        p_value(p),
        "yes" if p < LEVEL else "not\xa0shown",
    ]


def pairs(study: Findings, test: Comparison) -> Section:
    count = len(test.numbers)
    text = (
        f"{study.title}: a paired t-test of each pair, against that pair's own spread over the"
        " seeds. Each p has Holm's correction for all the pairs; each ± is of its pair alone."
    )
    if left_out := len(study.files.seeds) - test.blocks.seeds:
        text += (
            f" Left out, for a run that is missing or has no value: {counted(left_out, 'seed')}."
        )
    shown = [(0, other) for other in range(1, min(count, MOST_PAIRS + 1))]
    if count <= MOST_FOR_ALL_PAIRS:
        shown = list(combinations(range(count), 2))
    else:
        text += f" The table sets the {study.ends[0]} against those that follow it."
    rows = [
        [
            *(study.name(test.numbers[each]) for each in pair),
            *_pair(study, test, *pair, test.p[pair]),
        ]
        for pair in shown
    ]
    header = (*(("Better", "Worse") if study.better else ("Higher", "Lower")), *PAIR_HEADER)
    return Section("Pair by pair", text, header=header, rows=rows, latex=True)


def leaders(study: Findings) -> Section:
    groups = list(study.groups.items())[:MOST_PAIRS]
    tests = {group: study.compare(members) for group, members in groups}
    made = {group: test for group, test in tests.items() if isinstance(test, Comparison)}
    p = dict(zip(made, holm(np.array([test.p[0, 1] for test in made.values()])), strict=True))
    rows = []
    for group, test in tests.items():
        if isinstance(test, NoTest):
            rows.append([group, MISSING, MISSING, str(test), "", "", ""])
        else:
            names = (study.name(number, study.line_keys) for number in test.numbers[:2])
            rows.append([group, *names, *_pair(study, test, 0, 1, p[group])])
    text = (
        f"{study.title}: the {study.ends[0]} {study.key_name(study.line_keys[0])} against the next."
        " Paired t-tests, with Holm's correction for the pairs within a row, and again for the"
        " rows."
    )
    header = ("With", study.ends[0].capitalize(), "Next", *PAIR_HEADER)
    return Section(f"The {study.ends[0]} in each case", text, header=header, rows=rows)


def _effect_row(effect: Effect, name: str) -> list[str]:
    return [
        name,
        amount(effect.squares),
        f"{effect.df:,} and {effect.error_df:,}",
        *(MISSING if each is None else f"{each:,.2f}" for each in (effect.epsilon, effect.f)),
        p_value(effect.p),
    ]


def anova(study: Findings) -> Section:
    if isinstance(test := study.test, NoTest):
        return Section("ANOVA", str(test))
    text = (
        f"{study.title}: repeated measures on {test.blocks.seeds:,} seeds. For p, both degrees of"
        " freedom are multiplied by the Greenhouse–Geisser ε, which is below 1 as far as the"
        " combinations vary unequally."
    )
    if study.effects:
        text += " Each indented row is tested against its own error, with Holm's correction."
    rows = [_effect_row(whole := overall(test.values), whole.name)]
    for effect in study.effects:
        name = study.key_title(effect.name) if effect.name in study.keys else effect.name
        rows.append(_effect_row(effect, f"\u2003{name}"))
    return Section("ANOVA", text, header=EFFECT_HEADER, rows=rows)


def _anova_rows(terms: list[Term]) -> list[list[str]]:
    return [
        [
            term.name,
            amount(term.squares),
            f"{term.df:,}",
            amount(term.mean_square),
            "" if term.f is None else f"{term.f:,.2f}",
            "" if term.p is None else p_value(term.p),
        ]
        for term in terms
    ]


def tukey(study: Findings, test: Comparison) -> Section:
    blocks = test.blocks
    least = study.difference(amount(blocks.honest_difference, study.measure))
    text = (
        "The HAPS paper's method, with the seeds as blocks. Each bar spans Tukey's honestly"
        f" significant difference, {least}. It pools one error for all the pairs, which holds only"
        " if they vary alike, so no verdict rests on it."
    )
    rows = _anova_rows([blocks.combinations, blocks.blocks, blocks.error])
    heading = f"{COMPARISON}: Tukey's plot and the pooled ANOVA"
    return Section(heading, text, header=ANOVA_HEADER, rows=rows)


def step_anova(study: Findings) -> Section:
    heading = f"{COMPARISON}: the step-by-step ANOVA"
    steps = "occupied_steps" if "occupied_steps" in study.figures else "steps_done"
    keys = ("mean_covered", "covered_sd", steps)
    runs = np.array([study.figures[key][study.numbers] for key in keys]).transpose(2, 0, 1)
    tests = {}
    for seed, run in zip(study.files.seeds, runs, strict=True):
        try:
            if not np.isnan(run).any():
                tests[seed] = (*one_way(*run), study.numbers[run[0].argmax()])
        except NoTest as reason:
            return Section(heading, str(reason))
    if not tests:
        return Section(heading, "No seed has a finished run of every combination.")
    seed, (groups, error, _) = next(iter(tests.items()))
    winners = [winner for _, _, winner in tests.values()]
    certain = sum(term.p is not None and term.p < 0.001 for term, _, _ in tests.values())
    wins = "; ".join(
        f"{study.name(n)} on {counted(winners.count(n), 'seed')}" for n in sorted(set(winners))
    )
    text = (
        f"One run of each combination (seed {seed}), with every step taken for an independent"
        " sample. Steps are not independent, so this F is far too large, and no conclusion rests"
        f" on it. Done on each seed in turn, it gives p < 0.001 on {certain} of {len(tests)}. The"
        f" highest mean is with {wins}."
    )
    return Section(heading, text, header=ANOVA_HEADER, rows=_anova_rows([groups, error]))
