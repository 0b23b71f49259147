"""What a release stored must open whole in every later one. Add an archive for each format; never remake one.

run-format-1.zip is a real `ab` of the demo model with itself, on x86-64, with its paths made generic.
"""

import json
import zipfile
from pathlib import Path

import pytest

FIGURES = ("latency_ms", "load_ms", "first_inference_ms", "trace_overhead", "counters", "memory", "hashes")


def holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize("name", ["run-format-1.zip"])
def test_a_stored_runs_raw_files_give_the_figures_that_it_stored(orchestrate, tmp_path, name):
    run = tmp_path / "run"
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        archive.extractall(run)
    then = json.loads((run / "result.json").read_text())
    (run / "result.json").unlink()
    orchestrate("report", run)
    now = json.loads((run / "result.json").read_text())

    for new, old in zip(now["results"], then["results"], strict=True):
        assert new["status"] == "ok"
        assert [figure for figure in FIGURES if not holds(new[figure], old[figure])] == []
        assert all((run / new["artifacts"][artifact]).is_file() for artifact in old["artifacts"])
    kept = ("metric", "ratio", "ci95", "confidence", "verdict")
    assert holds(now["comparisons"], [{key: one[key] for key in kept} for one in then["comparisons"]])
