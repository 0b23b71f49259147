"""The kernel's estimate on Apple systems, which the runner adds to each sample."""

from pathlib import Path

from device_agents.contract import Json
from device_agents.meters.meter import LOG, Meter, Rail, Unusable, sampled
from device_agents.state.samples import read_samples


def _read(folder: Path, _: Json) -> list[Rail]:
    samples = read_samples(folder / LOG)[1]
    joules = [
        (sample["ns"] / 1e9, sample["energy_nj"] / 1e9) for sample in samples if sample.get("energy_nj")
    ]
    if not joules:
        raise Unusable(
            "The kernel gives no estimate of energy",
            "It takes a recent system on Apple silicon, and no simulator or virtual machine.",
        )
    return [Rail("CPU", joules)]


METER = Meter(
    "apple",
    "the kernel's estimate for the process",
    "the GPU, the Neural Engine, memory and every other process",
    cumulative=True,
    watts=(0.001, 400),
    find=lambda _: sampled(0.02),
    read=_read,
)
