import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from abm.analysis.statistics import Blocks, NoTest, mean_interval, one_way

# Montgomery, Design and Analysis of Experiments, Example 4.1: the yield of vascular grafts at
# four extrusion pressures (rows), in six batches of resin (blocks).
GRAFTS = np.array(
    [
        [90.3, 89.2, 98.2, 93.9, 87.4, 97.9],
        [92.5, 89.5, 90.6, 94.7, 87.0, 95.8],
        [85.5, 90.8, 89.6, 86.2, 88.0, 93.4],
        [82.5, 89.5, 85.6, 87.4, 78.9, 90.7],
    ]
)


def test_the_anova_matches_the_textbook():
    test = Blocks(GRAFTS)
    terms = test.combinations, test.blocks, test.error
    # Each tolerance is half of the last printed digit.
    assert [term.squares for term in terms] == pytest.approx([178.17, 192.25, 109.89], abs=0.005)
    assert [term.df for term in terms] == [3, 5, 15]
    assert test.combinations.f == pytest.approx(8.11, abs=0.005)
    assert test.combinations.p == pytest.approx(0.0019, abs=0.00005)


def test_tukey_matches_the_table_of_the_studentised_range():
    test = Blocks(GRAFTS)
    # q(0.05; 4, 15) = 4.08, and the example's error mean square is 7.33.
    assert test.honest_difference == pytest.approx(4.08 * np.sqrt(7.33 / 6), abs=0.01)
    pairs = itertools.combinations(range(4), 2)
    assert [pair for pair in pairs if test.tukey_p(*pair) < 0.05] == [(0, 3), (1, 3)]


def test_two_combinations_give_the_paired_t_test():
    test, paired = Blocks(GRAFTS[:2]), stats.ttest_rel(*GRAFTS[:2])
    assert [test.combinations.p, test.tukey_p(0, 1)] == pytest.approx([paired.pvalue] * 2)


def test_a_pair_alone_is_its_paired_t_test_times_the_number_of_pairs():
    assert Blocks(GRAFTS).paired_p(1, 3) == pytest.approx(6 * stats.ttest_rel(*GRAFTS[1::2]).pvalue)
    assert Blocks(GRAFTS[[0, 0, 1]]).paired_p(0, 1) is None


def test_equal_combinations_are_told_apart_one_time_in_twenty():
    rng = np.random.default_rng(1)
    studies = [Blocks(rng.normal(size=(4, 6)) + 10 * rng.normal(size=6)) for _ in range(1000)]
    by_anova = np.mean([test.combinations.p < 0.05 for test in studies])
    by_tukey = np.mean([np.ptp(test.means) > test.honest_difference for test in studies])
    assert [by_anova, by_tukey] == pytest.approx([0.05, 0.05], abs=0.021)  # 3 standard errors


@pytest.mark.parametrize("gaps", [0, 2])
def test_the_factors_match_a_full_linear_model(gaps):
    a, b = np.array(list(itertools.product(range(3), range(4)))[gaps:]).T
    values = np.random.default_rng(2).normal(size=(len(a), 5)) + (a * b)[:, None]
    table = pd.DataFrame(
        {"y": values.ravel(), "a": a.repeat(5), "b": b.repeat(5), "seed": [*range(5)] * len(a)}
    )
    table["cell"] = 10 * table["a"] + table["b"]
    additive, full = (ols(f"y ~ C(seed) + {x}", table).fit() for x in ("C(a) + C(b)", "C(cell)"))
    squares = [*anova_lm(additive, typ=2)["sum_sq"][["C(a)", "C(b)"]], additive.ssr - full.ssr]

    terms = Blocks(values).factors({"a": a, "b": b})

    assert [term.squares for term in terms] == pytest.approx(squares)
    assert [term.df for term in terms] == [2, 3, 6 - gaps]
    assert terms[2].p == pytest.approx(full.compare_f_test(additive)[1])


def test_the_one_way_anova_of_summaries_matches_that_of_the_samples():
    samples = [GRAFTS[0], GRAFTS[1, :4], GRAFTS[3]]
    groups, error = one_way(*(np.array([f(s) for s in samples]) for f in (np.mean, np.std, len)))
    assert (groups.f, groups.p) == pytest.approx(tuple(stats.f_oneway(*samples)))
    assert groups.mean_square / error.mean_square == pytest.approx(groups.f)


def test_the_interval_of_a_mean():
    # t(0.975; 2) = 4.303, and the deviation is 1.
    assert mean_interval(np.array([1.0, 2, 3])) == pytest.approx((2, 4.303 / 3**0.5), abs=0.001)
    assert mean_interval(np.array([7.0])) == (7, None)


@pytest.mark.parametrize(
    ("values", "statement"),
    [
        (GRAFTS[:1], "nothing to compare"),
        (GRAFTS[:, :1], "Too few seeds"),
        (np.zeros((3, 4)), "the same value"),
        (GRAFTS[[0, 0, 0]], "the same value"),
        (GRAFTS[0] + np.array([[0.1], [0.7]]), "differ by the same amounts"),
    ],
)
def test_no_test_is_a_plain_statement(values, statement):
    with pytest.raises(NoTest, match=statement):
        Blocks(values)
