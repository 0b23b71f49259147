"""How a pair of launches spends its time: who goes first, and how long a turn is."""

import math
import random
from dataclasses import dataclass

from device_agents.contract import Json
from orchestrator.catalogue.settings import Settings
from orchestrator.readings.rounds import USUAL_TURN

_SHORTEST_SAMPLE_S = 0.0003  # long beside a hand-over, and beside asking the scheduler what was lost
_LONG_INFERENCE_S = 0.05  # makes a whole turn, and is too long to notice cold caches
_FEWEST_ROUNDS = 4
_MOST_ROUNDS = 1000
_MOST_SAMPLES_A_TURN = 10
_WARMUP_SHARE = 0.1


def first_side(seed: int, pair_index: int) -> int:
    """0 for base, 1 for new. Of each two pairs, in a random order, each side leads one."""
    return random.Random(f"{seed} lead {pair_index // 2}").getrandbits(1) ^ (pair_index % 2)


@dataclass(frozen=True)
class Turns:
    """Both sides get the same numbers, so that neither gains from the shape of its turns."""

    warmup: int
    iterations: int
    timed: int  # inferences of a turn
    untimed: int  # before them, to refill the caches and wake the threads
    watched: int = 1  # inferences between two looks at the scheduler

    @classmethod
    def fitting(cls, seconds: float, latencies_s: tuple[float, float], settings: Settings) -> "Turns":
        faster, slower = sorted(max(latency, 1e-7) for latency in latencies_s)
        watched = math.ceil(_SHORTEST_SAMPLE_S / slower)
        timed = 1 if slower >= _LONG_INFERENCE_S else watched * math.ceil(USUAL_TURN / watched)
        untimed = int(faster < _LONG_INFERENCE_S)
        inferences = seconds / (faster + slower)
        rounds = min(max(round(inferences / (timed + untimed / 2)), _FEWEST_ROUNDS), _MOST_ROUNDS)
        iterations = settings.iterations or rounds * timed
        warmup = math.ceil(inferences * _WARMUP_SHARE) if settings.warmup is None else settings.warmup
        timed = max(timed, math.ceil(iterations / _MOST_ROUNDS))
        return cls(warmup, iterations, timed, untimed, max(watched, math.ceil(timed / _MOST_SAMPLES_A_TURN)))

    def job(self, seed: int, pair_index: int) -> Json:
        """The keys of both sides' job files. Each digit of `order` names a round's first side.

        The side that ends a round begins the next, which halves the hand-overs and cancels a steady drift.
        """
        coin = random.Random(f"{seed} rounds {pair_index}").getrandbits(1)
        rounds = math.ceil(self.iterations / self.timed)
        return {
            "pass": "paired",
            "warmup": self.warmup,
            "iterations": self.iterations,
            "turn_inferences": self.timed,
            "watched_inferences": self.watched,
            "untimed_inferences": self.untimed,
            "loads_first": first_side(seed, pair_index),
            "order": "".join("01"[(coin + place) % 2] for place in range(rounds)),
        }
