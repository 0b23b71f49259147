"""A seeded model of a noisy device, on which the true ratio is known. The rules are the product's."""

import math
import random

from orchestrator.passes.turns import Turns
from orchestrator.readings.pairs import PairedRatios
from orchestrator.statistics.looks import sample
from orchestrator.statistics.rules import Question, is_decided, paired_estimate, unpaired_estimate
from orchestrator.statistics.summaries import median

TURNS = Turns(warmup=0, iterations=18, timed=3, untimed=0)


class NoisyDevice:
    """It heats up, wanders, stalls in bursts, and gives each process a speed of its own."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seed = seed
        self.log_speed = 0.0
        self.heating = self.random.uniform(0, 1e-4)  # an inference: up to 25% over a long comparison
        self.burst_left = 0

    def process(self):
        """One launch in twenty gets a far worse memory layout."""
        unlucky = self.random.random() < 0.05
        return math.exp(self.random.gauss(0, 0.01)) * (self.random.uniform(1.1, 2) if unlucky else 1)

    def inference(self, work):
        self.log_speed += self.heating + self.random.gauss(0, 0.002)
        self.burst_left = self.random.randint(1, 20) if self.random.random() < 0.01 else self.burst_left - 1
        stall = self.random.uniform(1.2, 5) if self.burst_left > 0 else 1
        return 1e6 * work * stall * math.exp(self.log_speed + self.random.gauss(0, 0.02))

    def pair(self, index, ratio):
        work, samples = (self.process(), ratio * self.process()), ([], [])
        for first in map(int, TURNS.job(self.seed, index)["order"]):
            for side in (first, 1 - first):
                samples[side].extend(self.inference(work[side]) for _ in range(TURNS.timed))
        return [{"latency_ns": side, "turn_inferences": TURNS.timed} for side in samples]

    def run(self, work, launches=10):
        speeds = (self.process() for _ in range(launches))
        return [median(self.inference(work * speed) for _ in range(TURNS.iterations)) for speed in speeds]


def simulate_ab(seed, ratio, alpha, threshold=0.02, most_pairs=60):
    """Stops as `orchestrate ab` does, with pairs of a second each."""
    device, ratios = NoisyDevice(seed), PairedRatios()

    def take(index):
        ratios.add(*device.pair(index, ratio))
        return 1.0

    question = Question(ratios["latency"], alpha, threshold)
    share = sample(take, lambda share: is_decided([question], share), most_pairs, fewest=2)
    return paired_estimate(ratios["latency"], alpha * share)


def simulate_fixed_ab(seed, ratio, alpha, pairs):
    device, ratios = NoisyDevice(seed), PairedRatios()
    for index in range(pairs):
        ratios.add(*device.pair(index, ratio))
    return paired_estimate(ratios["latency"], alpha)


def simulate_compare(seed, ratio, alpha, drift=0.15):
    """Between the two runs the device moves by anything up to `drift`."""
    device = NoisyDevice(seed)
    base = device.run(1)
    device.log_speed += device.random.uniform(-1, 1) * math.log(1 + drift)
    return unpaired_estimate(base, device.run(ratio), alpha, drift)


def covers(estimate, ratio):
    return estimate.interval is not None and estimate.interval[0] <= ratio <= estimate.interval[1]
