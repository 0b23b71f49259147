"""How often the history marks a step at its run, and a steady figure at all, on seeded and recorded noise."""

import argparse
import sys

from common import report

from orchestrator.report.history.levels import find_levels
from tests.support.nights import history_of, marks, recorded_nights, result
from tests.support.noisy_series import OUTLIER_RATE, noisy

LENGTHS = (8, 20, 100)
NIGHTS = 10
FIGURES = ("latency_ms", "latency_p99_ms", "load_ms", "first_inference_ms", "cycles", "ttft_ms")


def seeded_nights(seed, outliers):
    """Five models whose files change every night, and whose figures do not."""
    columns = iter(range(seed * 100, seed * 100 + 100))
    models = [
        {name: noisy([100] * NIGHTS, next(columns), outliers=outliers) for name in FIGURES} for _ in range(5)
    ]
    return [
        [
            result({name: values[night] for name, values in model.items()}, f"net{index}", night)
            for index, model in enumerate(models)
        ]
        for night in range(NIGHTS)
    ]


def whole_histories(trials, outliers):
    def share(nights_of, holds):
        return 100 * sum(bool(holds(history_of(nights_of(seed)))) for seed in range(trials)) / trials

    def has_step(history):
        return any(step["confirmed"] for step in marks(history))

    def has_device_move(history):
        return any(series["device_moves"] for series in history["series"])

    def seeded(seed):
        return seeded_nights(seed, outliers)

    def rebuilt(seed):
        return recorded_nights(NIGHTS, seed, builds=lambda night: night)

    def tripled(seed):
        return recorded_nights(NIGHTS, seed, lambda night: night >= 6, lambda night: 3 if night >= 6 else 1)

    def is_found(history):
        return any(step["first_bad"] == "run6" and step["worse"] for step in marks(history))

    met = []
    for name, nights_of in (("30 seeded figures", seeded), ("recorded runs of two models", rebuilt)):
        what = f"{NIGHTS} nights of {name}, new files every night, with a false step"
        met.append(report(what, share(nights_of, has_step), at_most=5, unit="%"))
        print(f"         with any mark, unconfirmed ones too: {share(nights_of, marks):.1f}%")
    moved = share(lambda seed: recorded_nights(NIGHTS, seed), has_device_move)
    print(f"       recorded runs of the same files, with a move of the device: {moved:.1f}%")
    found = share(tripled, is_found)
    return [*met, report("recorded runs, a tripled latency marked at its run", found, at_least=90, unit="%")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--outliers", type=float, default=OUTLIER_RATE, help="their share of the runs")
    args, met = parser.parse_args(), []

    def share(levels, holds, changes=()):
        series = (noisy(levels, seed, outliers=args.outliers) for seed in range(args.trials))
        return 100 * sum(holds(find_levels(one, changes).steps) for one in series) / args.trials

    for length in LENGTHS:
        at = length - 3
        stepped = [10] * at + [12] * 3

        def marked(steps, at=at):
            return [step.point for step in steps] == [at]

        def spanned(steps, at=at):
            return len(steps) == 1 and steps[0].last_good < at <= steps[0].point

        met += [
            report(f"{length} runs, marked at its run", share(stepped, marked), at_least=95, unit="%"),
            report("  where the file changed there", share(stepped, marked, {at}), at_least=95, unit="%"),
            report("  steady series with a step", share([10] * length, bool), at_most=2, unit="%"),
        ]
        print(f"         between the last good and first bad run: {share(stepped, spanned):.1f}%")
    met += whole_histories(args.trials, args.outliers)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
