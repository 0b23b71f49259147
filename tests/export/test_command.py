"""`orchestrate export`, its cache, and exports in a suite."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from device_agents.ownership.cache import STORE, store
from orchestrator.export import progress
from orchestrator.export.cache import RECIPE
from tests.support.command import ANY_VERDICT, started, wait_until

pytestmark = pytest.mark.xdist_group("export_command")

ROOT = Path(__file__).parents[2]
NET = """
import glob, os
import torch
from sizes import WIDTH

def build():
    print("chatter")
    scale = float(open(max(glob.glob("scales/*.txt"))).read()) * float(os.getenv("NET_GAIN", 1))
    return torch.nn.Linear(WIDTH, 4), (torch.randn(1, WIDTH) * scale,)
"""
QUICK = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--json")


@pytest.fixture(scope="module")
def first_export(tmp_path_factory):
    """Two runs that race for one cache."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "scales").mkdir()
    for name, text in {"net.py": NET, "sizes.py": "WIDTH = 8", "scales/1.txt": "2"}.items():
        (folder / name).write_text(text)
    env = {**os.environ, "PYTHONPATH": str(ROOT), "ORCHESTRATE_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "orchestrator", "export", "net.py:build", "-o"]
    options = {
        "cwd": folder,
        "env": env,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    racers = [subprocess.Popen([*command, f"{out}/net.pte"], **options) for out in ("out", "other")]
    printed = "".join(racer.communicate()[0] for racer in racers)
    assert [racer.returncode for racer in racers] == [0, 0], printed
    return folder, printed


@pytest.fixture
def project(first_export, tmp_path):
    """A moved copy of the exported project and its cache, in which importing torch fails."""
    shutil.copytree(first_export[0], tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (tmp_path / "trap").mkdir()
    (tmp_path / "trap/torch.py").write_text("raise SystemExit('torch was imported')")
    return {
        "ORCHESTRATE_CACHE": str(tmp_path / "cache"),
        "PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path / 'trap'}",
    }


def share_runners(cache):
    for kept in ("runners", "sdk", "toolchain"):
        if (store() / kept).exists():
            (cache / STORE / kept).symlink_to(store() / kept)


def test_the_model_has_its_sidecars_and_chatter_goes_to_the_log(first_export):
    folder, printed = first_export
    suffixes = ["etrecord", "export.json", "export.log", "inputs.npz", "origins.json", "outputs.npz", "pte"]
    assert sorted(os.listdir(folder / "out")) == [f"net.{suffix}" for suffix in suffixes]
    assert zipfile.is_zipfile(folder / "out/net.etrecord")
    metadata = json.loads((folder / "out/net.export.json").read_text())
    assert (metadata["backend"], metadata["delegated_share"]) == ("xnnpack", 1)
    assert metadata["versions"]["torch"]
    assert "chatter" in (folder / "out/net.export.log").read_text()
    assert "chatter" not in printed


def test_two_runs_on_one_cache_export_once(first_export):
    folder, _ = first_export
    assert len(list(folder.glob("cache/*/exports/*/model.pte"))) == 1
    assert (folder / "out/net.pte").read_bytes() == (folder / "other/net.pte").read_bytes()


def test_a_second_run_exports_nothing_and_imports_no_torch(project, orchestrate, tmp_path):
    assert "from the cache" in orchestrate("export", "net.py:build", "-o", "again.pte", env=project).stdout
    (tmp_path / "suite.yaml").write_text("models: net.py:build")
    orchestrate(*QUICK, "again.pte")  # builds the runner in the shared cache, unless it is there
    share_runners(tmp_path / "cache")
    done = orchestrate(*QUICK, env=project)
    assert json.loads(done.stdout)["results"][0]["correctness"]["status"] == "passed"
    assert "Exporting" not in done.stderr
    assert "Taking net.py:build for xnnpack in fp32 from the cache" in done.stderr


@pytest.mark.parametrize("changed", ["net.py", "sizes.py", "scales/1.txt", "cache/*/exports/*/model.pte"])
def test_a_change_to_any_file_exports_again(project, orchestrate, tmp_path, changed):
    with next(tmp_path.glob(changed)).open("a") as stream:
        stream.write("\n")
    done = orchestrate("export", "net.py:build", "-o", "out/net.pte", env=project, status=2)
    assert "torch was imported" in done.stderr
    assert (tmp_path / "out/net.pte").read_bytes() == (tmp_path / "other/net.pte").read_bytes()


@pytest.mark.parametrize(
    "flags", [["--force"], ["--backend", "portable"], ["--dtype", "FP16"], ["--context-length", "64"]]
)
def test_other_options_export_again(project, orchestrate, flags):
    done = orchestrate("export", "net.py:build", "-o", "new.pte", *flags, env=project, status=2)
    assert "torch was imported" in done.stderr


def test_an_export_that_is_killed_says_so_and_keeps_its_log(project, orchestrate, tmp_path):
    (tmp_path / "trap/torch.py").write_text("import os; print('last words'); os.kill(os.getpid(), 9)")
    done = orchestrate("export", "net.py:build", "-o", "new.pte", "--force", env=project, status=2)
    assert "signal 9" in done.stderr
    assert "last words" in Path(done.stderr.split()[-1]).read_text()
    assert not (tmp_path / "new.pte").exists()


def test_a_newer_checkpoint_or_another_variable_exports_again(project, orchestrate, tmp_path):
    words = ("net.py:build", "--dry-run")
    assert "from the cache" in orchestrate(*words, env=project).stderr
    assert "$NET_GAIN has changed" in orchestrate(*words, env={**project, "NET_GAIN": "3"}).stderr
    (tmp_path / "scales/2.txt").write_text("5")
    assert "scales has changed" in orchestrate(*words, env=project).stderr


@pytest.mark.parametrize("words", [["net.py:build"], ["ab", "out/net.pte", "net.py:build"]])
def test_a_run_can_force_an_export(project, orchestrate, words):
    assert "torch was imported" in orchestrate(*words, "--force", env=project, status=2).stderr


def test_the_worker_and_its_children_end_with_a_killed_export(project, tmp_path):
    trap = "import os, time; os.fork(); open(f'pid.{os.getpid()}', 'w'); time.sleep(120)"
    (tmp_path / "trap/torch.py").write_text(trap)
    with started("export", "net.py:build", "-o", "new.pte", "--force", cwd=tmp_path, env=project) as command:
        wait_until(lambda: len(list(tmp_path.glob("pid.*"))) == 2)
        command.kill()
    for path in tmp_path.glob("pid.*"):
        wait_until(lambda pid=path.suffix[1:]: not os.path.exists(f"/proc/{pid}/cwd"), 20)


def test_the_users_files_beside_an_export_stay(project, orchestrate, tmp_path):
    words = ("export", "net.py:build", "-o", "out/net.pte")
    (tmp_path / "out/net.tokenizer.json").write_text("mine")
    assert "tokenizer" not in orchestrate(*words, "--no-etrecord", env=project).stdout
    assert (tmp_path / "out/net.tokenizer.json").read_text() == "mine"
    assert not (tmp_path / "out/net.etrecord").exists()  # the earlier export's
    for name in ("out/net.inputs.npz", "fresh.outputs.npz", "shipped.pte"):
        (tmp_path / name).write_text("mine")
        done = orchestrate(*words[:3], name.partition(".")[0] + ".pte", "--force", env=project, status=2)
        assert f"Will not replace {name}," in done.stderr
        assert (tmp_path / name).read_text() == "mine"


def test_an_earlier_releases_export_is_replaced_without_loss(project, orchestrate, tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/release-a41d7cc.zip", tmp_path / "stored")
    folder = tmp_path / "stored/export"
    inputs = (folder / "tiny.inputs.npz").read_bytes()
    shutil.copy(tmp_path / "out/net.outputs.npz", folder / "tiny.outputs.npz")  # nothing to keep
    done = orchestrate("export", "net.py:build", "-o", folder / "tiny.pte", "--no-etrecord", env=project)
    assert "tiny.inputs.npz.earlier" in done.stderr
    assert (folder / "tiny.inputs.npz.earlier").read_bytes() == inputs
    assert (folder / "tiny.pte").read_bytes() == (tmp_path / "out/net.pte").read_bytes()
    now, fresh = ({name.partition(".")[2] for name in os.listdir(one)} for one in (folder, tmp_path / "out"))
    assert now ^ fresh == {"inputs.npz.earlier", "etrecord"}


def test_sidecars_of_another_model_are_not_used(project, orchestrate, tmp_path, demo_model):
    shutil.copy(demo_model, tmp_path / "out/net.pte")
    [result] = json.loads(orchestrate("out/net.pte", *QUICK).stdout)["results"]
    assert (result["export"], result["correctness"]["inputs"]) == (None, "generated")
    assert "stale_export" in [warning["code"] for warning in result["warnings"]]


def test_without_the_extra_the_install_command_is_shown(tmp_path):
    # -S hides every installed package.
    command = [
        sys.executable,
        "-S",
        "-m",
        "orchestrator",
        "export",
        "hf:some/model",
        "-o",
        tmp_path / "m.pte",
    ]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "[export]" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.py:build -o m.pte", "is not a file"),
        ("resnet50 -o m.pte", "hf:NAME"),
        ("hf:a/b/c -o m.pte", "not a Hugging Face model's name"),
        ("a.b:c -o net.py", "not the name of a .pte"),
        ("a.b:c -o m.pte --dtype fp16 --quantize int8", "starts from fp32"),
        ("a.b:c -o m.pte --backend vulkan --quantize 8da4w", "8da4w is for xnnpack"),
        ("hf:a/b -o m.pte --context-length 0", "cannot hold 0 tokens"),
    ],
)
def test_bad_usage(orchestrate, arguments, message):
    assert message in orchestrate("export", *arguments.split(), status=2).stderr


def test_a_spec_runs_by_itself_and_as_a_side(orchestrate, project, tmp_path):
    orchestrate(tmp_path / "out/net.pte", *QUICK)
    share_runners(tmp_path / "cache")
    [result] = json.loads(orchestrate("net.py:build", "--backend=XNNPACK", *QUICK, env=project).stdout)[
        "results"
    ]
    assert (result["label"], result["correctness"]["status"]) == ("net-build (backend=xnnpack)", "passed")
    assert result["export"]["recipe"]["version"] == RECIPE
    done = orchestrate(
        "ab", "out/net.pte", "net.py:build", *QUICK, "--launches=2", env=project, status=ANY_VERDICT
    )
    assert json.loads(done.stdout)["comparisons"][0]["outputs"]["agree"]


def test_a_specs_axes_multiply(orchestrate, project):
    flags = (
        "--backend=xnnpack,portable",
        "--quantize=none,int8",
        "--shape=1x8",
        "--shape=2x8,3x8",
        "--threads=1,2",
    )
    plan = json.loads(orchestrate("net.py:build", *flags, "--dry-run", "--json", env=project).stdout)["plan"]
    assert len(plan) == 24
    assert plan[-1]["variant"] == {"backend": "portable", "precision": "int8", "threads": "2", "shape": "3x8"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("net.py",), "names no function"),
        (("net.py:build", "--shape=1x0"), "is not a shape"),
        (("net.py:build", "--precision=int9"), "int8"),
        (("net.py:build", "--dtype=fp16", "--quantize=int8"), "cannot be combined"),
        (("net.py:build", "--calibration=absent.npz"), "is not a file"),
        (("out/net.pte", "--shape=2x8"), "it takes 1x8"),
        (("ab", "net.py:build", "--base-precision=fp32", "--new-precision=fp32"), "are the same"),
    ],
)
def test_a_mistake_shows_before_any_export(orchestrate, project, words, cause):
    assert cause in orchestrate(*words, env=project, status=2).stderr


def test_a_long_export_tells_its_step_and_its_time(tmp_path):
    (tmp_path / progress.STEP).write_text("lowering")
    said = []
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as worker:
        progress.follow(worker, tmp_path, lambda line: (said.append(line), worker.kill()))
    assert re.fullmatch(r"  0:\d\d lowering", said[0])
