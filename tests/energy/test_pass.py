"""The real command and runner, against simulated meters on their real reading paths.

A busy machine holds a simulated meter up, so these allow more than the 5% that ci/bench/sustained.py shows.
"""

from statistics import mean
from unittest.mock import Mock

import pytest

from device_agents.contract import Completed
from device_agents.meters import rapl
from device_agents.meters.meter import Recorder, Unusable
from orchestrator.demo import DEMO_MODEL
from orchestrator.passes import energy as collector
from orchestrator.readings.energy import TooShort
from tests.support.command import QUICK
from tests.support.simulated_meter import true_joules
from tests.support.synthetic_launches import case

ONCE = ("--passes=energy", "--launches=1", "--threads=1")


def last_launch(tmp_path):
    return max(tmp_path.glob("run/cases/*/raw/energy-*"))


@pytest.mark.parametrize(
    ("source", "window", "rails"),
    [
        ("ina3221", 1.3, {"VDD_IN": True, "VDD_CPU_GPU_CV": False}),
        ("pmic", 1.3, {"VDD_CORE": True, "3V3_SYS": True}),
    ],
)
def test_a_linux_meter_is_found_and_read(metered, tmp_path, source, window, rails):
    document, summary = metered(source, DEMO_MODEL, *ONCE, "--energy-window", window)
    energy = document["results"][0]["energy"]
    assert energy["source"] == source, summary
    assert energy["joules_per_inference"]["median"] == pytest.approx(
        true_joules(last_launch(tmp_path)), rel=0.2
    )
    assert {rail["name"]: rail["counted"] for rail in energy["rails"]} == rails
    assert energy["meter"] in summary and energy["leaves_out"] in summary


def test_a_phones_rails_are_read_through_perfetto(measure, guest, quirk, zoo, tmp_path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    quirk("power-rails")
    result = measure(zoo("mlp"), *ONCE, "--energy-window=0.5", "--warmup=0", "--device=phone", env=guest.env)
    energy, launch = result["energy"], last_launch(tmp_path)
    assert energy["source"] == "power_rails", result["unmeasured"]
    assert energy["joules_per_inference"]["median"] == pytest.approx(true_joules(launch, 2.0), rel=0.2)
    packets = Trace.FromString((launch / "power.pftrace").read_bytes()).packet
    named = [rail.rail_name for packet in packets for rail in packet.power_rails.rail_descriptor]
    assert [rail["name"] for rail in energy["rails"]] == named[:2]  # the third never moves
    assert guest.phone.run("ls /data/misc/perfetto-traces/* /data/local/tmp/*.pid").stdout == ""


def test_without_a_meter_the_run_goes_on(metered):
    document, summary = metered("absent", DEMO_MODEL, *QUICK, "--passes=timing,energy")
    [result] = document["results"]
    assert result["latency_ms"]["median"] > 0
    assert [result["energy"][key] for key in ("source", "watts", "idle_watts")] == [None] * 3
    assert "no power meter" in result["unmeasured"]["energy"] and "no power meter" in summary


def test_ab_reads_rapl_for_each_side(metered, tmp_path, zoo):
    flags = ("--passes=energy", "--launches=2", "--threads=1", "--energy-window=0.8")
    document, _ = metered(
        "rapl", "ab", zoo("mlp"), DEMO_MODEL, *flags, status=(1, 3)
    )  # it is larger; 1 if a launch is lost
    entry = document["comparisons"][0]
    base, new = (
        mean(map(true_joules, tmp_path.glob(f"run/cases/{one['id']}/raw/energy-*")))
        for one in document["results"]
    )
    assert entry["metric"] == "energy" and entry["ratio"] == pytest.approx(new / base, rel=0.3)
    energy = document["results"][1]["energy"]
    assert energy["joules_per_inference"]["median"] == pytest.approx(new, rel=0.2)
    rails = {rail["name"]: rail["counted"] for rail in energy["rails"]}
    assert rails == {"package-0": True, "package-0/dram": True, "package-0/core": False, "psys": False}


@pytest.mark.parametrize(("needed_s", "asked"), [(5, [1.5, 5, 5]), (90, [1.5])])
def test_windows_grow_to_what_the_meter_needs(monkeypatch, needed_s, asked):
    def read(launch, *_):
        if launch.window_s < needed_s:
            raise TooShort(rapl.METER, launch.window_s, needed_s)

    session = Mock(launch=Mock(side_effect=lambda request: Mock(ok=True, window_s=request.spec["window_s"])))
    monkeypatch.setattr(collector, "find_meters", lambda *_: (["rapl"], Recorder()))
    monkeypatch.setattr(collector, "read_launch", read)
    collector.collect(session, case(launches=2))
    assert [call.args[0].spec["window_s"] for call in session.launch.mock_calls] == asked


def test_counters_that_only_root_may_read_get_their_remedy():
    class Denying:
        def run(self, _):
            return Completed(2, "/sys/class/powercap/intel-rapl:0/name:package-0\n", "")

    with pytest.raises(Unusable, match="chmod"):
        rapl.METER.find(Denying())
