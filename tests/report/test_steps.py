import pytest

from orchestrator.report.history.levels import find_levels
from tests.support.noisy_series import OUTLIER_RATE, noisy


def places(values, **options):
    return [step.point for step in find_levels(values, **options).steps]


@pytest.mark.parametrize("length", [4, 8, 20, 100])
def test_noise_and_outliers_seldom_make_a_step(length):
    assert sum(bool(places(noisy([10] * length, seed, outliers=OUTLIER_RATE))) for seed in range(200)) <= 4


@pytest.mark.parametrize(
    ("levels", "expected"),
    [([10] * 5 + [12] * 3, [5]), ([10] * 20 + [12] * 20, [20]), ([10] * 40 + [13] * 6 + [10] * 40, [40, 46])],
)
def test_a_step_is_placed_at_its_run(levels, expected):
    assert sum(places(noisy(levels, seed)) == expected for seed in range(200)) >= 190


def test_a_step_is_found_although_its_newest_run_is_an_outlier():
    assert find_levels([13.5, 14.6, 13.4, 13.7, 13.4, 16.7, 16.1, 20.2]).steps == [(5, 13.5, 16.7, 4)]


@pytest.mark.parametrize(("outlier", "last_good"), [(7, 9), (8, 9), (9, 8)])
def test_an_outlier_does_not_move_a_step_to_an_innocent_run(outlier, last_good):
    values = noisy([10] * 10 + [12] * 5, 0, noise=0.01)
    values[outlier] = 16
    [step] = find_levels(values).steps
    assert (step.point, step.last_good) == (10, last_good)


def test_a_known_change_settles_an_outlier_at_the_step():
    values = noisy([10] * 10 + [16] + [12] * 5, 0, noise=0.01)
    assert (places(values), places(values, changes={10})) == ([11], [10])


def test_a_rates_outliers_are_low():
    assert places(noisy([12] * 5 + [10, 10, 7], 0, noise=0.01), lower_is_better=False) == [5]


def test_a_lone_spike_is_no_step():
    assert find_levels(noisy([10] * 10 + [30] + [10] * 10, 0)) == ([], None)


def test_a_jump_is_unconfirmed_until_three_runs_have_it():
    assert find_levels([100, 100, 100, 110]) == ([], (3, 100, 110, 2))
    assert find_levels([100, 100, 100, 110, 110]) == ([], (3, 100, 110, 2))
    assert find_levels([100, 100, 100, 110, 110, 110]) == ([(3, 100, 110, 2)], None)
    assert find_levels([100, 100, 100, 101, 101, 101]) == ([], None)


@pytest.mark.parametrize("values", [[], [1], [1, 1.1], [0, 0, 0, 0]])
def test_too_little_to_judge(values):
    assert find_levels(values) == ([], None)
