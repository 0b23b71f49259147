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

from orchestrator.export import progress
from orchestrator.export.cache import RECIPE

pytestmark = pytest.mark.xdist_group("export_command")

ROOT = Path(__file__).parents[2]
NET = """
import torch
from sizes import WIDTH

def build():
    print("chatter")
    scale = float(open("scale.txt").read())
    return torch.nn.Linear(WIDTH, 4), (torch.randn(1, WIDTH) * scale,)
"""
QUICK = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--json")


@pytest.fixture(scope="module")
def first_export(tmp_path_factory):
    """Two runs that race for one cache."""
    folder = tmp_path_factory.mktemp("project")
    for name, text in {"net.py": NET, "sizes.py": "WIDTH = 8", "scale.txt": "2"}.items():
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
    assert len(list(folder.glob("cache/exports/*/*/model.pte"))) == 1
    assert (folder / "out/net.pte").read_bytes() == (folder / "other/net.pte").read_bytes()


def test_a_second_run_exports_nothing_and_imports_no_torch(project, orchestrate, tmp_path):
    assert "from the cache" in orchestrate("export", "net.py:build", "-o", "again.pte", env=project).stdout
    (tmp_path / "suite.yaml").write_text("models: net.py:build")
    orchestrate(*QUICK, "again.pte")  # builds the runner in the shared cache, unless it is there
    shared = Path(os.environ["ORCHESTRATE_CACHE"])
    for kept in set(os.listdir(shared)) - {"exports", ".users"}:
        (tmp_path / "cache" / kept).symlink_to(shared / kept)
    done = orchestrate(*QUICK, env=project)
    assert json.loads(done.stdout)["results"][0]["correctness"]["status"] == "passed"
    assert "Exporting" not in done.stderr


@pytest.mark.parametrize("changed", ["net.py", "sizes.py", "scale.txt", "cache/exports/*/*/model.pte"])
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


def test_an_earlier_models_tokenizer_does_not_stay(project, orchestrate, tmp_path):
    (tmp_path / "out/net.tokenizer.json").write_text("{}")
    assert "tokenizer" not in orchestrate("export", "net.py:build", "-o", "out/net.pte", env=project).stdout
    assert not (tmp_path / "out/net.tokenizer.json").exists()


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
    runners = Path(os.environ["ORCHESTRATE_CACHE"]) / "runners"
    orchestrate(tmp_path / "out/net.pte", *QUICK)
    (tmp_path / "cache/runners").symlink_to(runners)
    [result] = json.loads(orchestrate("net.py:build", "--backend=XNNPACK", *QUICK, env=project).stdout)[
        "results"
    ]
    assert (result["label"], result["correctness"]["status"]) == ("net-build (backend=xnnpack)", "passed")
    assert result["export"]["recipe"]["version"] == RECIPE
    done = orchestrate("ab", "out/net.pte", "net.py:build", *QUICK, env=project)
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
