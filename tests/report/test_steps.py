import random

import pytest

from orchestrator.report.history.steps import find_steps


def noisy(levels, seed, noise=0.02):
    chance = random.Random(seed)
    return [level * chance.gauss(1, noise) for level in levels]


def places(values):
    return [step.point for step in find_steps(values)]


@pytest.mark.parametrize("length", [4, 8, 20, 100])
def test_noise_alone_seldom_makes_a_step(length):
    assert sum(bool(find_steps(noisy([10] * length, seed))) for seed in range(200)) <= 4


@pytest.mark.parametrize(
    ("levels", "expected"),
    [([10] * 6 + [13] * 6, [6]), ([10] * 20 + [11] * 20, [20]), ([10] * 40 + [13] * 3 + [10] * 40, [40, 43])],
)
def test_a_step_is_placed_at_its_commit(levels, expected):
    assert sum(places(noisy(levels, seed)) == expected for seed in range(200)) >= 180


def test_a_lone_spike_is_no_step():
    assert places(noisy([10] * 10 + [30] + [10] * 10, 0)) == []


def test_an_exact_figure_steps_at_once_but_not_for_a_trifle():
    assert find_steps([100, 100, 100, 110]) == [(3, 100, 110)]
    assert places([100, 100, 100, 101, 101]) == []


@pytest.mark.parametrize("values", [[], [1], [1, 2], [0, 0, 0]])
def test_too_little_to_judge(values):
    assert find_steps(values) == []
