"""How a pair of launches spends its time: who goes first, and how long a turn is."""

import math
import random
from dataclasses import dataclass

from device_agents.contract import Json
from orchestrator.catalogue.settings import Settings
from orchestrator.readings.pairs import USUAL_TURN

_SHORTEST_TURN_S = 0.0003  # long beside a hand-over
_LONG_INFERENCE_S = 0.05  # makes a whole turn, and is too long to notice cold caches
_FEWEST_ROUNDS = 4
_MOST_ROUNDS = 1000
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

    @classmethod
    def fitting(cls, seconds: float, latencies_s: tuple[float, float], settings: Settings) -> "Turns":
        faster, slower = sorted(max(latency, 1e-7) for latency in latencies_s)
        timed = 1 if slower >= _LONG_INFERENCE_S else max(USUAL_TURN, math.ceil(_SHORTEST_TURN_S / slower))
        untimed = int(faster < _LONG_INFERENCE_S)
        inferences = seconds / (faster + slower)
        rounds = min(max(round(inferences / (timed + untimed)), _FEWEST_ROUNDS), _MOST_ROUNDS)
        iterations = settings.iterations or rounds * timed
        warmup = math.ceil(inferences * _WARMUP_SHARE) if settings.warmup is None else settings.warmup
        return cls(warmup, iterations, max(timed, math.ceil(iterations / _MOST_ROUNDS)), untimed)

    def job(self, seed: int, pair_index: int) -> Json:
        """The keys that both sides' job files share. Each digit of `order` names a round's first side."""
        coin = random.Random(f"{seed} rounds {pair_index}")
        return {
            "pass": "paired",
            "warmup": self.warmup,
            "iterations": self.iterations,
            "turn_inferences": self.timed,
            "untimed_inferences": self.untimed,
            "loads_first": first_side(seed, pair_index),
            "order": "".join(coin.choices("01", k=math.ceil(self.iterations / self.timed))),
        }
