"""The real command and runner, for a second or two."""

import json
import signal

import pytest

from orchestrator.demo import DEMO_MODEL
from tests.support.command import started, wait_until

SUSTAINED = ("--passes=sustained", "--threads=1")


def test_one_launch_outlasts_the_timeout_and_samples_the_sensors(metered, tmp_path):
    document, summary = metered("heating", DEMO_MODEL, *SUSTAINED, "--duration=2", "--timeout=1.7")
    sustained = document["results"][0]["sustained"]
    rates = [window["throughput"] for window in sustained["windows"]]
    assert sustained["stability"] == rates[-1] / max(rates)
    assert sustained["duration_s"] > 1.7 and sustained["complete"]
    assert 40 <= sustained["windows"][0]["temperature_c"] < sustained["windows"][-1]["temperature_c"]
    assert len(list(tmp_path.glob("run/cases/*/raw/sustained-*"))) == 1 and "Stability" in summary


def test_a_rate_paces_the_frames(measure):
    sustained = measure(DEMO_MODEL, *SUSTAINED, "--duration=1", "--rate=20/s")["sustained"]
    assert sustained["paced"]["frames"] >= 18 and sustained["best_per_s"] < 25
    assert sustained["paced"]["missed_share"] < 0.5
    assert 0 < sustained["paced"]["latency_ms"] <= sustained["paced"]["latency_p99_ms"]


def test_frames_that_outrun_the_model_are_missed(measure, zoo):
    sustained = measure(zoo("heavy_weights"), *SUSTAINED, "--duration=1", "--rate=10000")["sustained"]
    assert sustained["paced"]["missed_share"] > 0.9
    assert sustained["paced"]["frames"] == pytest.approx(10_000 * sustained["duration_s"], rel=0.1)


def test_a_language_model_generates(measure, zoo, tmp_path):
    result = measure(zoo("llm_static"), *SUSTAINED, "--duration=1")
    [launch] = tmp_path.glob("run/cases/*/raw/sustained-000/result.json")
    assert result["sustained"]["per"] == "token" and result["sustained"]["settled_per_s"] > 0
    assert len(json.loads(launch.read_text())["token_ids"]) > 1


def test_an_interrupted_run_keeps_its_windows_and_resumes_afresh(orchestrate, tmp_path):
    inventory = {"devices": {"here": {"url": "local", "workdir": str(tmp_path / "work")}}}
    (tmp_path / "devices.json").write_text(json.dumps(inventory))
    flags = ("--duration=2", "--devices=devices.json", "--device=here", "--out=run")
    with started(DEMO_MODEL, *SUSTAINED, *flags, cwd=tmp_path) as process:
        wait_until(lambda: any(log.stat().st_size for log in (tmp_path / "work").rglob("windows.jsonl")))
        process.send_signal(signal.SIGINT)
        assert "cut short" in " ".join(process.communicate()[0].split())

    def stored():
        return json.loads((tmp_path / "run/result.json").read_text())["results"][0]["sustained"]

    assert not stored()["complete"] and stored()["windows"][0]["throughput"] > 0
    orchestrate("--resume=run")
    assert stored()["complete"] and stored()["duration_s"] > 1.7


@pytest.mark.parametrize(("flag", "said"), [("--rate=fast", "like 30/s"), ("--duration=0", "at least 1")])
def test_bad_settings_are_refused(orchestrate, flag, said):
    assert said in orchestrate(DEMO_MODEL, *SUSTAINED, flag, status=2).stderr
