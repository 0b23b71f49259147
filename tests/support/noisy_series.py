"""Seeded series of nightly figures, with noise and with runs that something slowed down."""

import random

OUTLIER_RATE = 0.03
OUTLIER_SIZES = (1.15, 1.6)


def noisy(levels, seed, noise=0.03, outliers=0.0):
    chance = random.Random(seed)
    return [
        level * chance.gauss(1, noise) * (chance.uniform(*OUTLIER_SIZES) if chance.random() < outliers else 1)
        for level in levels
    ]
