import json
import shutil

import pytest

from tests.support.command import QUICK


def write_lab(folder, model, devices, wanted):
    shutil.copy(model, folder / "m.pte")
    (folder / "devices.yaml").write_text(json.dumps({"devices": devices}))
    (folder / "suite.yaml").write_text(json.dumps({"models": ["m.pte"], "devices": wanted}))


def matrix(orchestrate, *flags):
    printed = orchestrate("matrix", "suite.yaml", *flags).stdout
    assert printed.count("\n") == 1
    return json.loads(printed)["include"]


def rack(count, hosts):
    return {
        f"d{n}": {"url": f"adb://S{n}", "host": f"lab{n % hosts}", "tags": ["rack"]} for n in range(count)
    }


def test_one_job_for_each_device_or_each_host(orchestrate, demo_model, tmp_path):
    write_lab(tmp_path, demo_model, rack(3, 2), ["all:rack", "devicefarm://Top", "pixel8"])
    assert [(job["host"], job["devices"], job["shard"]) for job in matrix(orchestrate)] == [
        ("lab0", "d0", "1/5"),
        ("lab0", "d2", "2/5"),
        ("lab1", "d1", "3/5"),
        ("ubuntu-latest", "devicefarm://Top", "4/5"),
        ("self-hosted", "pixel8", "5/5"),
    ]
    assert [job["devices"] for job in matrix(orchestrate, "--by=host")[:2]] == ["d0\nd2", "d1"]


def test_the_matrix_stays_within_githubs_limit_and_loses_no_device(orchestrate, demo_model, tmp_path):
    devices = rack(600, 7)
    write_lab(tmp_path, demo_model, devices, ["all:rack"])
    jobs = matrix(orchestrate)
    assert len(jobs) <= 256
    dealt = [(name, job["host"]) for job in jobs for name in job["devices"].split("\n")]
    assert sorted(dealt) == sorted((name, entry["host"]) for name, entry in devices.items())


@pytest.mark.parametrize(
    ("hosts", "wanted", "cause"), [(257, "all:rack", "257 host"), (2, "rack", "different hosts")]
)
def test_an_impossible_matrix_is_refused(orchestrate, demo_model, tmp_path, hosts, wanted, cause):
    write_lab(tmp_path, demo_model, rack(hosts, hosts), [wanted])
    assert cause in orchestrate("matrix", "suite.yaml", status=2).stderr


def test_shards_merge_into_one_run_and_a_lost_one_is_named(orchestrate, zoo, tmp_path):
    write_lab(tmp_path, zoo("mlp"), {name: {"url": "local"} for name in "ab"}, ["a", "b"])
    parts = []
    for job in matrix(orchestrate):
        flags = ("--shard", job["shard"], "--device", job["devices"], "--out", f"shards/{job['name']}")
        parts += json.loads(orchestrate("suite.yaml", *flags, *QUICK, "--json").stdout)["results"]
    assert json.loads(orchestrate("merge", "shards", "--out=whole", "--json").stdout)["results"] == parts
    assert (tmp_path / "whole/report.html").is_file()

    shutil.move(tmp_path / "shards/b", tmp_path / "late")
    kept, lost = json.loads(orchestrate("merge", "shards/*", "--out=part", "--json", status=1).stdout)[
        "results"
    ]
    assert kept == parts[0]
    assert (lost["model"], lost["device"], lost["status"]) == ("m", "b", "failed")
    assert lost["error"].startswith("missing")
    assert "already holds a run" in orchestrate("merge", "shards", "--out=part", status=2).stderr
    assert "merged" in orchestrate("--resume=part", status=2).stderr
    assert (
        json.loads(orchestrate("merge", "part", "late", "--out=mended", "--json").stdout)["results"] == parts
    )


def test_plain_runs_merge_too_and_an_absent_one_fails_the_job(orchestrate, zoo):
    for name in ("one", "two"):
        orchestrate(zoo("mlp"), *QUICK, "--out", name)
    done = orchestrate("merge", "one", "two", "three", "--out=all", "--json", status=1)
    one, two, three = json.loads(done.stdout)["results"]
    assert one["latency_ms"] != two["latency_ms"]
    assert one["label"] != two["label"]
    assert (three["device"], three["status"]) == ("three", "failed")
