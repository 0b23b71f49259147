"""Each meter's record, made from a synthetic power curve whose energy is known, through the real analysis."""

import json
import random
from functools import cache
from itertools import accumulate

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from device_agents.meters.pmic import watts_by_rail
from orchestrator.analysis.verdicts.unpaired import compare_results
from orchestrator.pipeline.documents import analyse
from orchestrator.plan.model import Pair, Plan
from orchestrator.runfolder import RunFolder
from tests.support.synthetic_launches import case, codes

IDLE, EXTRA, INFERENCES, WINDOW = 1.0, 3.0, 100, 2.03
JOULES = EXTRA * WINDOW / INFERENCES
ASLEEP_NS = 77 * 10**9  # before the launch: what BOOTTIME has over the runner's clock
RAIL_INDICES = (4, 0, 9, 2)
RAILS = [("CPU", 0.75), ("MEM", 0.25), ("GNSS", 0)]
FED = [("CPU", 0.55), ("MEM", 0.3), ("GPU", 0.15)]
LOPSIDED = [("CPU", 0.8), ("MEM", 0.1), ("GPU", 0.06), ("BATCH", 0.04)]
UNPLUGGED = "  AC powered: false\n  USB powered: false\n  Max charging voltage: 5000000\n  voltage: 4000\n"


@cache
def curve(*args, **shape):
    return list(_polls(*args, **shape))


def _polls(seed, poll_s, update_s=0.1, extra=EXTRA):
    """Polls of (seconds, watts, joules). The meter has 3% of noise, and lags 30 ms behind the work."""
    noise = random.Random(seed)
    phase, steps = noise.random() * update_s, range(int(5 * WINDOW * 1000))
    exact = [IDLE + extra * (step > 30 and int((step - 30) / 1000 / WINDOW) % 2) for step in steps]
    totals = list(accumulate(watts * noise.gauss(1, 0.03) / 1000 for watts in exact))
    shown = [watts * noise.gauss(1, 0.03) for watts in exact]
    for poll in range(int(5 * WINDOW / poll_s)):
        seconds = (poll + noise.random() / 4) * poll_s
        updated = max(0, int(((seconds - phase) // update_s * update_s + phase) * 1000))
        yield seconds, shown[updated], totals[updated]


def log(probe, samples):
    lines = [probe, *({"ns": int(seconds * 1e9), "lines": [], **more} for seconds, more in samples)]
    return {"meter.jsonl": "".join(json.dumps(line) + "\n" for line in lines).encode()}


def rapl(seed, limit=9_000_001, count=lambda _, joules: joules, **shape):
    zones = [
        {"name": name, "counted": "/" not in name, "range": limit} for name in ("package-0", "package-0/core")
    ]
    polls = ((at, count(at, joules)) for at, _, joules in curve(seed, 0.02, **shape))
    lines = ((at, [str(int(joules * part) % 9_000_001) for part in (1e6, 7e5)]) for at, joules in polls)
    return log({"zones": zones}, ((at, {"lines": counts}) for at, counts in lines))


def ina3221(seed, scale=200, **shape):
    lines = (
        (at, ["5000", str(int(watts * scale)), "5000", "90"]) for at, watts, _ in curve(seed, 0.05, **shape)
    )
    return log({"rails": ["VDD_IN", "VDD_SOC"]}, ((at, {"lines": values}) for at, values in lines))


def pmic(seed):
    said = "VDD_CORE_A current(7)={:.8f}A\nVDD_CORE_V volt(15)=0.80000000V\nEXT5V_V volt(24)=5.00000000V\n"
    return log({}, ((at, {"said": said.format(watts / 0.8)}) for at, watts, _ in curve(seed, 0.05)))


def apple(seed):
    return log({}, ((at, {"energy_nj": int(joules * 1e9)}) for at, _, joules in curve(seed, 0.02)))


def android(seed, rails=(), current=lambda _, watts: -watts / 4 * 1e6, state=UNPLUGGED, volts=None):
    """Written with Perfetto's own message classes. `rails` has each one's name and share of the power."""
    trace = Trace()
    trace.packet.add().clock_snapshot.clocks.add(clock_id=6, timestamp=1)
    if rails:
        described = trace.packet.add().power_rails
        for index, (name, _) in zip(RAIL_INDICES, rails, strict=False):
            described.rail_descriptor.add(index=index, rail_name=name, subsys_name="any", sampling_rate=1022)
    for seconds, watts, joules in curve(seed, 0.1, update_s=0.05):
        boot_ns = int(seconds * 1e9) + ASLEEP_NS
        battery = trace.packet.add(timestamp=boot_ns).battery
        battery.current_ua, battery.capacity_percent = int(current(seconds, watts)), 80.0
        if volts:
            battery.voltage_uv = volts
        counted = trace.packet.add(timestamp=boot_ns).power_rails
        counted.session_uuid = 2**50
        for index, (_, share) in zip(RAIL_INDICES, rails, strict=False):
            energy = 2**40 + int(joules * share * 1e6)
            counted.energy_data.add(index=index, timestamp_ms=boot_ns // 10**6, energy=energy)
    return {"power.pftrace": trace.SerializeToString(), "battery.txt": state.encode()}


def analysed(path, sources, *sides, launches=3, slept_ns=0):
    cases = [case(build=str(side), passes=("energy",), energy_window=WINDOW) for side in range(len(sides))]
    pairs = (Pair(*(one.id for one in cases)),) if len(cases) == 2 else ()
    run = RunFolder.create(path, Plan("run", "2026-01-01T00:00:00Z", (), tuple(cases), {}, pairs))
    edges = [int(index * WINDOW * 1e9) for index in range(6)]
    windows = [
        {"start_ns": edges[i], "end_ns": edges[i + 1], "inferences": i % 2 * INFERENCES} for i in range(5)
    ]
    result = {"windows": windows, "window_s": WINDOW, "threads": 1, "at_start": {"suspended_ns": ASLEEP_NS}}
    result["at_end"] = {"suspended_ns": ASLEEP_NS + slept_ns}
    for folder, record in zip(map(run.of, cases), sides, strict=True):
        folder.add_note("meter", {"sources": sources.split(), "problem": None})
        for index in range(launches):
            outcome = {"status": "ok", "pass": "energy", "index": index, "started": index, "seconds": 1}
            place = folder.launch_path("energy", index)
            place.mkdir()
            files = {"outcome.json": json.dumps(outcome).encode(), "result.json": json.dumps(result).encode()}
            for name, content in {**files, **record(index)}.items():
                (place / name).write_bytes(content)
        folder.mark_done()
    document = analyse(run)
    assert [result["error"] for result in document["results"]] == [None] * len(sides)
    return document if pairs else document["results"][0]


PHONE = "power_rails battery"
PLUGGED = UNPLUGGED.replace("USB powered: false", "USB powered: true")


@pytest.mark.parametrize(
    ("sources", "record", "source", "rails"),
    [
        ("rapl", rapl, "rapl", ["package-0"]),
        ("ina3221", ina3221, "ina3221", ["VDD_IN"]),
        ("pmic", pmic, "pmic", ["VDD_CORE"]),
        ("apple", apple, "apple", ["CPU"]),
        (PHONE, lambda seed: android(seed, rails=RAILS, state=PLUGGED), "power_rails", ["CPU", "MEM"]),
        (PHONE, lambda seed: android(seed, [*RAILS, ("VSYS_PWR_VBATT", 1.2)]), "power_rails", ["CPU", "MEM"]),
        (PHONE, lambda seed: android(seed, [*FED, ("PPVAR_SYS", 1.3)]), "power_rails", ["CPU", "MEM", "GPU"]),
        (PHONE, lambda seed: android(seed, LOPSIDED), "power_rails", ["CPU", "MEM", "GPU", "BATCH"]),
        (PHONE, lambda seed: android(seed, volts=4_000_000), "battery", ["battery"]),
        (PHONE, lambda seed: android(seed, current=lambda _, watts: watts * 250), "battery", ["battery"]),
    ],
)
def test_joules_are_within_5_percent_of_the_truth(tmp_path, sources, record, source, rails):
    energy = analysed(tmp_path, sources, record)["energy"]
    joules = energy["joules_per_inference"]
    assert energy["source"] == source
    assert joules["per_launch"] == pytest.approx([JOULES] * 3, rel=0.05)
    assert joules["ci95"][0] < joules["median"] < joules["ci95"][1]
    assert (energy["watts"], energy["idle_watts"]) == pytest.approx((IDLE + EXTRA, IDLE), rel=0.05)
    counted = [rail for rail in energy["rails"] if rail["counted"]]
    assert [rail["name"] for rail in counted] == rails
    assert sum(rail["joules_per_inference"] for rail in counted) == pytest.approx(joules["median"])


@pytest.mark.parametrize(
    ("sources", "record", "reason"),
    [
        ("rapl", lambda seed: rapl(seed, count=lambda *_: 5), "never moved"),
        ("rapl", lambda seed: rapl(seed, count=lambda at, joules: joules if at < 3 else 1), "too short"),
        ("rapl", lambda seed: rapl(seed, limit=None), "jumped"),
        ("rapl", lambda seed: rapl(seed, limit=262_143_328_850), "jumped"),
        ("rapl", lambda seed: rapl(seed, count=lambda _, joules: joules / 1000), "unit or sign"),
        ("rapl", lambda seed: rapl(seed, update_s=1.0), "--energy-window"),
        ("rapl", lambda seed: rapl(seed, extra=0), "lost in the noise"),
        ("ina3221", lambda seed: ina3221(seed, scale=200_000), "unit or sign"),
        ("ina3221", lambda seed: ina3221(seed, scale=-200), "unit or sign"),
        ("ina3221", lambda seed: ina3221(seed, scale=0), "never moved"),
        ("ina3221", lambda seed: ina3221(seed, update_s=1.3), "--energy-window"),
        ("apple", lambda _: log({}, [(0, {}), (1, {})]), "no estimate"),
        (PHONE, lambda seed: android(seed, state=PLUGGED), "Unplug it"),
        (PHONE, lambda seed: android(seed, state=UNPLUGGED + PLUGGED), "Unplug it"),
        (PHONE, lambda seed: android(seed, state=""), "Unplug it"),
        (PHONE, lambda seed: android(seed, current=lambda _, watts: 5e5 - watts * 25e4), "changed direction"),
        (PHONE, lambda seed: android(seed, current=lambda _, watts: watts * 25e7), "no known unit"),
        (PHONE, lambda seed: android(seed, current=lambda *_: 0), "neither"),
        (PHONE, lambda seed: android(seed, current=lambda *_: -3e5), "never moved"),
        (PHONE, lambda seed: {"power.pftrace": android(seed)["power.pftrace"][:-3]}, "cut short"),
        (PHONE, lambda _: {"power.pftrace": b"", "perfetto.txt": b"no traced\n"}, "(no traced)"),
    ],
)
def test_a_faulty_meter_gives_a_reason_and_no_figure(tmp_path, sources, record, reason):
    result = analysed(tmp_path, sources, record, launches=2)
    assert result["energy"]["joules_per_inference"]["median"] is None
    assert reason in (
        result["unmeasured"].get("energy") or result["unmeasured"]["energy.joules_per_inference"]
    )


def test_a_sleep_spoils_a_launch(tmp_path):
    assert "slept" in analysed(tmp_path, "rapl", rapl, launches=1, slept_ns=10**9)["unmeasured"]["energy"]


def test_one_bad_launch_is_left_out_and_told(tmp_path):
    result = analysed(tmp_path, PHONE, lambda seed: android(seed, state=PLUGGED if seed == 1 else UNPLUGGED))
    assert len(result["energy"]["joules_per_inference"]["per_launch"]) == 2
    assert "energy_launches_lost" in codes(result)


@pytest.mark.parametrize(("extra", "verdict"), [(1.2, "slower"), (1.0, "same"), (0.8, "faster")])
def test_ab_judges_joules(tmp_path, extra, verdict):
    document = analysed(tmp_path, "rapl", rapl, lambda seed: rapl(seed + 9, extra=EXTRA * extra), launches=8)
    [entry] = document["comparisons"]
    assert (entry["metric"], entry["verdict"], entry["design"]) == ("energy", verdict, "alternating")
    assert entry["ratio"] == pytest.approx(extra, rel=0.02)
    assert entry["new"]["value"] / entry["base"]["value"] == pytest.approx(entry["ratio"])
    assert "RAPL" in document["results"][1]["caveats"][0]


def test_compare_judges_joules_only_from_one_meter(tmp_path):
    base = analysed(tmp_path / "base", "rapl", rapl)
    hungry = analysed(tmp_path / "hungry", "rapl", lambda seed: rapl(seed, extra=2 * EXTRA))
    other = analysed(tmp_path / "other", "ina3221", lambda seed: ina3221(seed, extra=2 * EXTRA))
    folder = RunFolder.open(tmp_path / "base").of(case(build="0", passes=("energy",), energy_window=WINDOW))
    matches = [((base, folder), ({**new, "hashes": {}}, folder)) for new in (hungry, other)]
    verdicts = [compare_results([match], None, 0.05)[0]["verdict"] for match in matches]
    assert verdicts == ["slower", "missing"]


def test_a_real_pmics_output_is_read(samples):
    watts = watts_by_rail((samples / "vcgencmd-pmic-read-adc-pi5.txt").read_text())
    assert len(watts) == 12 and watts["VDD_CORE"] == pytest.approx(10.87674 * 0.8974594)


@pytest.mark.parametrize("smoothing_s", [0.05, 0.2, 0.3, 0.5, 1, 3])
def test_a_gauge_that_smooths_reads_right_or_asks_for_longer_windows(tmp_path, smoothing_s):
    shown = [IDLE]

    def smoothed(_, watts):
        shown[0] += (watts - shown[0]) * min(1, 0.1 / smoothing_s)
        return -shown[0] / 4 * 1e6

    result = analysed(tmp_path, PHONE, lambda seed: android(seed, current=smoothed), launches=1)
    if smoothing_s < 0.5:
        assert result["energy"]["joules_per_inference"]["median"] == pytest.approx(JOULES, rel=0.05)
    else:
        assert "are too short" in result["unmeasured"]["energy"]
