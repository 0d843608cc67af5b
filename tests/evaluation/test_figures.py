from math import exp

import pytest

from mergen_sandbox.evaluation.figures import compute_figures
from mergen_sandbox.evaluation.verdicts import Verdict


def runs(strategy, complexity, passed, total, **more):
    fields = {"model": "m", "strategy": strategy, "complexity": complexity, "task": f"t{complexity}"} | more
    return [Verdict(cycle=cycle, executable=cycle < passed, **fields) for cycle in range(total)]


def test_a_fraction_has_wilsons_interval():
    overall = compute_figures(runs("a", 1, 8, 10)).executable.arms[0].overall
    assert (overall.percent, round(overall.low, 1), round(overall.high, 1)) == (80, 49.0, 94.3)


def test_strategies_are_tested_within_a_model_and_adjusted_across_complexities():
    passes = {1: (15, 10, 5), 2: (12, 10, 8), 3: (20, 20, 20)}
    verdicts = [
        v for level, row in passes.items() for name, k in zip("abc", row, strict=True) for v in runs(name, level, k, 20)
    ]
    (tests,) = compute_figures(verdicts + runs("a", 1, 0, 20, model="other")).executable.tests
    first, second = tests.by_complexity.values()
    # With two degrees of freedom, p is exp(-statistic / 2).
    assert (first.statistic, first.p, first.p_adjusted) == pytest.approx((10, exp(-5), 2 * exp(-5)))
    assert (second.statistic, second.p_adjusted) == pytest.approx((1.6, exp(-0.8)))


def test_the_twins_cost_pairs_runs_by_task_and_cycle():
    (cost,) = compute_figures(runs("a", 1, 9, 12) + runs("a", 1, 4, 10, twin=True)).executable.twin_costs
    assert (cost.without_twin.runs, cost.lost, cost.gained, cost.p) == (10, 5, 0, pytest.approx(2 / 32))


def test_lengths_fall_into_bins_of_equal_size():
    verdicts = [v.model_copy(update={"response_length": 10 * v.cycle}) for v in runs("a", 1, 3, 10)]
    figures = compute_figures(verdicts)
    assert [(b.shortest, b.longest, b.executable.passed) for b in figures.length_bins] == [
        (0, 10, 2),
        (20, 30, 1),
        (40, 50, 0),
        (60, 70, 0),
        (80, 90, 0),
    ]
    assert figures.median_lengths == {1: {"ran": 10, "failed": 60}}
