"""The cold pass, on the real page cache."""

import json
import mmap
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from orchestrator.demo import DEMO_MODEL
from orchestrator.statistics.intervals import unpaired_ratio_interval

PARTS = ("starting", "reading", "preparing", "first_inference")
QUICK = ("--passes", "cold", "--json")


def file_system(path):
    return subprocess.check_output(["stat", "-f", "-c", "%T", path], text=True).strip()


@pytest.fixture
def cold(orchestrate, tmp_path):
    def measure(model, *flags, **options):
        done = orchestrate(model, *QUICK, *flags, "--out", tmp_path / "run", **options)
        return json.loads(done.stdout)["results"][0]

    if file_system(tmp_path) == "tmpfs":
        pytest.skip("the tests' folder is in memory")
    return measure


def test_three_launches_read_the_model_and_the_runner_from_storage(cold, zoo, orchestrate, tmp_path):
    model = zoo("heavy_weights")
    figure = cold(model, "--launches", 10)["cold_start_ms"]
    assert len(figure["per_launch"]) == 3
    assert figure["ci95"][0] <= figure["median"] <= figure["ci95"][1]
    assert sum(figure[part] for part in PARTS) == pytest.approx(figure["median"])
    assert min(figure[part] for part in PARTS) > 0
    assert figure["bytes_read"] > model.stat().st_size + 2**20
    assert not list((tmp_path / "run").rglob("*.so"))
    assert "Cold start" in orchestrate("report", tmp_path / "run").stdout


@pytest.mark.parametrize("is_held", [False, True])
def test_a_large_model_is_cold_even_while_another_process_maps_it(cold, zoo, tmp_path, is_held):
    model = Path(shutil.copy(zoo("heavy_weights"), tmp_path))
    weights = model.stat().st_size
    with model.open("r+b") as file:
        file.truncate(65 << 20)  # too large to be copied as a matter of course
        with mmap.mmap(file.fileno(), weights, prot=mmap.PROT_READ) as held:
            assert not is_held or held.read()
            assert cold(model, "--launches", 1)["cold_start_ms"]["bytes_read"] > weights + 2**20


def test_a_model_in_memory_has_no_cold_start_and_fails_nothing(cold):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        result = cold(shutil.copy(DEMO_MODEL, folder))
    assert (result["status"], result["cold_start_ms"]["median"]) == ("ok", None)
    assert "tmpfs" in result["unmeasured"]["cold_start_ms"]


def test_a_model_that_rejects_the_first_inputs_is_started_again(cold, zoo, tmp_path):
    assert cold(zoo("one_row_table"), "--launches", 1)["cold_start_ms"]["median"] > 0
    assert json.loads(next(tmp_path.glob("run/cases/*/raw/cold-000/result.json")).read_text())["adapted"]


def test_ab_compares_three_starts_of_each_side(cold, orchestrate, tmp_path):
    copy = shutil.copy(DEMO_MODEL, tmp_path / "copy.pte")
    done = orchestrate(
        "ab", DEMO_MODEL, copy, *QUICK, "--threshold", "cold_start=1 min", "--out", tmp_path / "ab"
    )
    (comparison,) = (one for one in json.loads(done.stdout)["comparisons"] if one["metric"] == "cold_start")
    assert (comparison["launches"], comparison["design"]) == ([3, 3], "alternating")
    assert comparison["verdict"] in ("same", "inconclusive")


def test_the_phone_and_the_board_give_a_figure_or_the_reason(guest, orchestrate, tmp_path):
    devices = ("--device", "phone", "--device", "board", "--launches", 1)
    done = orchestrate(DEMO_MODEL, *QUICK, *devices, "--out", tmp_path / "run", env=guest.env)
    for result in json.loads(done.stdout)["results"]:
        assert result["status"] == "ok"
        assert result["cold_start_ms"]["median"] or "in memory" in result["unmeasured"]["cold_start_ms"]


def test_three_starts_of_each_side_show_a_doubling():
    low, _ = unpaired_ratio_interval([400, 420, 440], [780, 840, 900], 0.0005, like_noise=True)
    assert low > 1
