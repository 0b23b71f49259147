import itertools
import math

import pytest

from orchestrator.catalogue.settings import Settings
from orchestrator.passes.turns import Turns, first_side
from orchestrator.statistics.intervals import (
    median_interval,
    student_quantile,
    trimmed_mean,
    unpaired_ratio_interval,
)
from orchestrator.statistics.rules import Estimate, alpha_each, paired_estimate
from tests.support.noisy_device import covers, simulate_ab, simulate_compare


@pytest.mark.parametrize(
    ("alpha", "freedom", "tabulated"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 9, 2.262), (0.01, 4, 4.604), (0.001, 30, 3.646)],
)
def test_student_quantiles_match_the_tables(alpha, freedom, tabulated):
    assert student_quantile(alpha, freedom) == pytest.approx(tabulated, abs=1e-3)


def test_the_median_interval_uses_the_tabulated_ranks():
    assert median_interval(range(1, 7)) == (1, 6)
    assert median_interval(range(1, 21)) == (6, 15)
    assert median_interval(range(1, 101)) == (40, 61)
    assert median_interval([3.0]) is None


def test_welch_interval_matches_a_worked_example():
    base, new = ([math.exp(log) for log in logs] for logs in ([0, 0.1, 0.2], [1, 1.1, 1.2]))
    margin = 2.776445 * math.sqrt(2 * 0.01 / 3)
    expected = (math.exp(1 - margin), math.exp(1 + margin))
    assert unpaired_ratio_interval(base, new, 0.05) == pytest.approx(expected)
    assert unpaired_ratio_interval([2, 2], [3, 3], 0.05) == pytest.approx((1.5, 1.5))


def test_the_trimmed_mean_matches_a_worked_example():
    # Winsorized, they are 3 3 3 4 5 6 7 8 8 8, whose squares about their mean add up to 42.5.
    margin = 2.570582 * math.sqrt(42.5 / (6 * 5))
    centre, interval = trimmed_mean([-90, 2, 3, 4, 5, 6, 7, 8, 9, 1000], 0.05)
    assert (centre, *interval) == pytest.approx((5.5, 5.5 - margin, 5.5 + margin))
    assert trimmed_mean([0.5], 0.05) == (0.5, None)


@pytest.mark.parametrize(
    ("ratio", "interval", "verdict", "settled"),
    [
        (1.03, (1.02, 1.04), "slower", True),
        (1.03, (1.001, 1.2), "slower", False),
        (0.9, (0.8, 0.95), "faster", True),
        (1.01, (1.005, 1.015), "same", True),
        (1.015, (1.005, 1.03), "inconclusive", False),
        (1.0, (0.9, 1.1), "inconclusive", False),
        (3.0, None, "inconclusive", False),
    ],
)
def test_verdicts(ratio, interval, verdict, settled):
    estimate = Estimate(ratio, interval)
    assert (estimate.verdict(0.02), estimate.is_settled(0.02)) == (verdict, settled)


@pytest.mark.parametrize("simulate", [simulate_ab, simulate_compare])
def test_intervals_cover_the_truth_despite_drift_and_outliers(simulate):
    assert sum(covers(simulate(seed, 1.02, 0.05), 1.02) for seed in range(150)) >= 0.94 * 150


def test_a_simulated_device_shows_a_real_change_and_no_false_one():
    def verdicts(ratio):
        return [simulate_ab(seed, ratio, alpha_each(1)).verdict(0.02) for seed in range(50)]

    assert not {"faster", "slower"} & set(verdicts(1.0))
    assert verdicts(1.05).count("slower") >= 45


def test_the_order_is_seeded_and_each_side_leads_half_of_the_pairs():
    turns = Turns.fitting(0.1, (0.001, 0.001), Settings())
    assert turns.job(1, 0) == turns.job(1, 0)
    assert {turns.job(1, index)["order"][:4] for index in range(20)} == {"0101", "1010"}
    leaders = [(first_side(1, index), first_side(1, index + 1)) for index in range(0, 40, 2)]
    assert set(leaders) == {(0, 1), (1, 0)}


def test_turns_suit_the_models_speed():
    assert Turns.fitting(0.1, (5.0, 6.0), Settings()) == Turns(warmup=1, iterations=4, timed=1, untimed=0)
    assert Turns.fitting(0.1, (1e-6, 1e-6), Settings()).timed >= 100
    assert Turns.fitting(0.1, (0, 0), Settings(iterations=7, warmup=0)).iterations == 7


@pytest.mark.parametrize("alpha", [0.05, 0.0125, 0.001])
def test_the_ranks_are_those_of_exact_arithmetic(alpha):
    for count in (*range(11, 130), 501):
        tails = itertools.accumulate(math.comb(count, heads) for heads in range(count))
        rank = sum(2 * tail / 2**count <= alpha for tail in tails)
        assert median_interval(range(1, count + 1), alpha) == (rank, count + 1 - rank)


def test_the_interval_of_a_million_values_is_the_normal_approximations():
    assert median_interval(range(10**6)) == pytest.approx((499_019, 500_980), abs=1)


def test_a_time_and_its_rate_tell_the_same_change():
    times = [4.0, 16.0]
    assert paired_estimate(times, 0.05).ratio == pytest.approx(8)
    assert paired_estimate([1 / time for time in times], 0.05).ratio == pytest.approx(1 / 8)
