import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from device_agents.errors import DeviceError
from device_agents.shell.download import plan_download
from tests.support.device_fixtures import routes

KIB = 1024


def cached(rig, file):
    return Path(rig.spec.options["workdir"], "ptebench-device/cache", file.sha256, "content")


def run_once(rig, model, **options):
    """Uses the model in a session of its own, and returns whether anything was sent."""
    rig.listener.transfers.clear()
    agent = rig.hold(**options)
    assert rig.launch(agent, "finish", files={"model": model})[0].status == "ok"
    agent.close()
    return bool(rig.listener.transfers)


@routes("openssh")
def test_a_file_is_sent_once_and_again_only_if_damaged(rig):
    content = os.urandom(KIB)
    model = rig.file(content)
    assert run_once(rig, model)
    assert not run_once(rig, rig.file(content, name="renamed"))
    cached(rig, model).write_bytes(bytes(KIB))
    assert run_once(rig, model)
    assert cached(rig, model).read_bytes() == content


@routes("openssh")
def test_the_least_recently_used_file_goes_first(rig):
    old, used, new = (rig.file(os.urandom(400 * KIB)) for _ in range(3))
    agent = rig.hold()
    rig.launch(agent, "finish", files={"a": used, "b": old})
    agent.close()
    os.utime(cached(rig, old).parent, (0, 0))
    run_once(rig, new, cache_limit="1MB")
    assert [cached(rig, file).exists() for file in (old, used, new)] == [False, True, True]

    run_once(rig, new, cache_limit="100KB")  # too large to keep, yet it runs
    assert not cached(rig, new).exists()


@routes("openssh")
def test_two_devices_may_share_one_cache(rig):
    model = rig.file(os.urandom(2048 * KIB))
    agents = [rig.hold(identity=os.urandom(8).hex()) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda agent: rig.launch(agent, "finish", files={"model": model}), agents))
    assert [outcome.status for outcome, _ in done] == ["ok", "ok"]
    assert cached(rig, model).read_bytes() == model.path.read_bytes()


@routes("dropbear")
def test_free_space_is_checked_before_a_push_and_after_a_failure(rig):
    shell = rig.open().shell
    assert shell.run("mkdir -p /tmp/small && mount -t tmpfs -o size=17m small /tmp/small").status == 0
    agent = rig.hold(workdir="/tmp/small")
    with pytest.raises(DeviceError, match=r"has 17\.0 MiB of free space, and 18\.0 MiB are needed"):
        rig.launch(agent, "finish", files={"model": rig.file(bytes(2048 * KIB))})
    assert not rig.listener.transfers
    with pytest.raises(DeviceError, match="The disk of dropbear is full"):
        rig.launch(agent, "dd if=/dev/zero of=../../filler bs=1M; exit 2")
    agent.close()
    shell.run("umount /tmp/small")


@routes("local", "openssh")
def test_a_model_rewritten_during_the_run_is_not_measured(rig):
    model = rig.file(b"one model")
    model.path.write_bytes(b"another model")
    with pytest.raises(DeviceError, match="changed during the run"):
        rig.launch(rig.hold(), "finish", files={"model": model})


@routes("local", "openssh")
def test_a_pull_has_a_limit_and_follows_no_link(rig, tmp_path):
    (tmp_path / "secret").write_text("secret")
    script = f"ln -s {tmp_path}/secret link; ln -s {tmp_path} folder; head -c 200000 /dev/zero >dump; finish"
    outcome, folder = rig.launch(rig.hold(pull_limit="100KB"), script)
    assert outcome.status == "error" and "dump" in outcome.error and "pull_limit" in outcome.remedy
    assert sorted(os.listdir(folder)) == ["job.json", "result.json", "runner.log"]


def test_listed_names_cannot_leave_the_folder(tmp_path):
    names = ["0/../up", "0//etc/passwd", "/etc/passwd", "0/a/../../up", "0/\x1b[2J", "1/other", "0/good"]
    listing = "".join(f"1 {name}\n{hashlib.sha256().hexdigest()}  {name}\n" for name in names)
    files, _ = plan_download("/launch", listing, [tmp_path], limit=KIB)
    assert [file.target for file in files] == [tmp_path / "good"]


@routes("openssh")
def test_clean_removes_the_products_folder_and_nothing_else(rig, orchestrate, tmp_path):
    (tmp_path / "devices.yaml").write_text(
        json.dumps({"devices": {"pi": {"url": rig.spec.url, **rig.spec.options}}})
    )
    workdir = Path(rig.spec.options["workdir"])
    agent = rig.hold()
    rig.launch(agent, "finish", files={"model": rig.file(os.urandom(1024 * KIB))})
    (workdir / "cache").write_text("the user's own")

    assert "held by a test" in orchestrate("clean", "--device", "pi", status=1).stderr
    agent.close()
    assert orchestrate("clean", "--all").stdout == "pi: freed 1.0 MiB\n"
    assert os.listdir(workdir) == ["cache"]
    for name in ("ptebench/jobs/notes", "ptebench/cache/cafe"):
        (workdir / name).mkdir(parents=True)
    orchestrate("clean", "--all")
    assert sorted(path.name for path in workdir.glob("ptebench/*/*")) == ["cafe", "notes"]
