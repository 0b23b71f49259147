"""Runs the steps of action.yml itself, as the Actions runner would."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.support.command import QUICK, ROOT
from tests.support.s3_spy import spy_on

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"] if "id" in step}
DECISIVE = "--passes=timing --threads=1 --launches=8 --iterations=15 --warmup=1 --threshold=60%"
EXPRESSION = re.compile(r"\$\{\{ (.+?) \}\}")


@dataclass
class Step:
    status: int
    log: str
    outputs: dict
    summary: str

    @property
    def commands(self):
        """The workflow commands that the runner would obey."""
        obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log)
        return [line for line in obeyed.splitlines() if line.lstrip().startswith("::")]


def read_outputs(text):
    return {
        a or c: b or d
        for a, _, b, c, d in re.findall(r"(?ms)^([\w-]+)<<(\w+)\n(.*?)\n\2$|^([\w-]+)=(.*?)$", text)
    }


@pytest.fixture
def step(tmp_path):
    """Runs one step in the workspace. Unless told otherwise, the installed Python is the tests' own."""
    temp = tmp_path / "runner temp"
    temp.mkdir()
    (tmp_path / "workspace").mkdir()

    def run(name="run", env=None, installed=None, set_up="", **inputs):
        installed = installed or {"python": sys.executable, "cache": os.environ["ORCHESTRATE_CACHE"]}
        given = {key.replace("_", "-"): str(value) for key, value in inputs.items()}
        assert given.keys() <= ACTION["inputs"].keys()
        context = {
            **{
                f"inputs.{key}": given.get(key, spec.get("default", ""))
                for key, spec in ACTION["inputs"].items()
            },
            **{f"steps.install.outputs.{key}": value for key, value in installed.items()},
            "steps.host.outputs.path": "" if set_up else sys.executable,
            "steps.python.outputs.python-path": str(set_up),
        }
        files = {
            variable: temp / variable for variable in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_PATH")
        }
        for path in files.values():
            path.write_text("")
        variables = {
            **os.environ,
            **{variable: str(path) for variable, path in files.items()},
            **{
                key: EXPRESSION.sub(lambda found: context[found[1]], text)
                for key, text in STEPS[name]["env"].items()
            },
            "PYTHONPATH": str(ROOT) if installed["python"] == sys.executable else "",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_JOB": "bench",
            "RUNNER_TEMP": str(temp),
            "RUNNER_OS": "Linux",
            "RUNNER_ARCH": "X64",
            **(env or {}),
        }
        shell = [shutil.which("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]]
        done = subprocess.run(
            shell,
            cwd=tmp_path / "workspace",
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert "Traceback" not in done.stdout, done.stdout
        outputs = read_outputs(files["GITHUB_OUTPUT"].read_text())
        return Step(done.returncode, done.stdout, outputs, files["GITHUB_STEP_SUMMARY"].read_text())

    return run


def test_no_script_interpolates_an_expression():
    workflows = [*(ROOT / ".github/workflows").glob("*.yml"), *(ROOT / "examples/workflows").glob("*.yml")]
    jobs = [job for path in workflows for job in yaml.safe_load(path.read_text())["jobs"].values()]
    steps = [step for job in [ACTION["runs"], *jobs] for step in job["steps"]]
    assert not [step["run"] for step in steps if "${{" in step.get("run", "")]
    ours = [step for step in steps if step.get("uses", "").startswith("OWNER/ptebench")]
    assert ours
    assert all(step["with"].keys() <= ACTION["inputs"].keys() for step in ours)


def test_no_workflow_uses_a_node_20_release():
    first_on_node_24 = {
        "actions/cache": 5,
        "actions/cache/restore": 5,
        "actions/cache/save": 5,
        "actions/checkout": 5,
        "actions/download-artifact": 7,
        "actions/setup-python": 6,
        "actions/upload-artifact": 6,
        "aws-actions/configure-aws-credentials": 6,
        "mamba-org/setup-micromamba": 3,
    }
    places = ("action.yml", ".github/workflows/*", "examples/workflows/*", "docs/*.md", "README.md")
    text = "".join(path.read_text() for place in places for path in ROOT.glob(place))
    used = re.findall(r"uses: (\S+)@v(\d+)", text)
    assert used
    assert not [(name, major) for name, major in used if int(major) < first_on_node_24[name]]


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("programs", "inputs", "system", "expected"),
    [
        ({"python3": "good"}, {}, "Linux", {"path": "python3"}),
        ({"python3": "old", "python3.12": "good"}, {}, "macOS", {"path": "python3.12"}),
        ({"python3": "good"}, {"python_version": ""}, "Linux", {"path": "python3"}),
        (
            {"python3": "good"},
            {"python_version": f"3.{sys.version_info.minor}"},
            "Linux",
            {"path": "python3"},
        ),
        ({"python3": "good"}, {"python_version": "3.1"}, "Linux", {"set-up": "3.1"}),
        ({"python3": "old"}, {}, "Linux", {"set-up": "3.11"}),
        ({"python3": "without venv"}, {}, "Linux", {"set-up": "3.11"}),
        ({"python3": "old"}, {"python_version": ""}, "Linux", "no Python 3.11 or later"),
        ({}, {}, "macOS", "brew install python"),
    ],
)
def test_the_hosts_python_is_used_when_it_will_do(step, tmp_path, programs, inputs, system, expected):
    flaws = {
        "good": "",
        "old": "sys.version_info = (3, 9)",
        "without venv": "sys.modules['ensurepip'] = None",
    }
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "bash").symlink_to(shutil.which("bash"))
    for name, kind in programs.items():
        write_program(folder / name, f'exec "{sys.executable}" -c "import sys; {flaws[kind]}$3" "$4"')
    done = step("host", env={"PATH": str(folder), "RUNNER_OS": system}, **inputs)
    if isinstance(expected, str):
        assert (done.status, done.outputs) == (1, {})
        assert expected in done.commands[0]
    else:
        assert {key: value.removeprefix(f"{folder}/") for key, value in done.outputs.items()} == expected


def test_install_then_run_on_the_lab_and_upload(step, guest, s3, zoo, tmp_path):
    """The Python stands for one that was set up on a self-hosted runner, which cannot find its library."""
    python = tmp_path / "tool's cache/bin/python"
    library = shlex.quote(str(python.parents[1] / "lib"))
    write_program(python, f'[ "${{LD_LIBRARY_PATH%%:*}}" = {library} ] && exec "{sys.executable}" "$@"')
    install = step("install", env={"PYTHONPATH": "", "PIP_COMPILE": "0"}, set_up=python)
    assert install.status == 0, install.log
    show = [install.outputs["python"], "-c", "import os; print(os.environ['LD_LIBRARY_PATH'])"]
    assert subprocess.check_output(show, text=True).startswith(str(python.parents[1] / "lib"))
    command = (tmp_path / "runner temp/GITHUB_PATH").read_text().strip() + "/orchestrate"
    subprocess.run([command, "--version"], check=True, capture_output=True)
    done = step(
        installed=install.outputs,
        env={**guest.env, **s3.env},
        models=zoo("mlp"),
        devices="phone\n",
        upload=f"s3://{s3.bucket}/action",
        args=shlex.join(QUICK),
    )
    assert (done.status, done.commands) == (0, []), done.log
    assert done.outputs.keys() >= ACTION["outputs"].keys()
    assert (done.outputs["exit-status"], done.outputs["regressed"]) == ("0", "false")
    assert any(Path(install.outputs["runners"]).iterdir())
    assert Path(done.outputs["report"]).is_file()
    assert "phone" in done.summary
    stored = s3.client().get_object(Bucket=s3.bucket, Key=f"action/{done.outputs['run-id']}/result.json")
    assert stored["Body"].read() == Path(done.outputs["result"]).read_bytes()


def test_a_model_slower_than_the_base_branchs_fails_the_job(step, zoo, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    (tmp_path / "origin/models").mkdir(parents=True)
    shutil.copy(zoo("doubling"), tmp_path / "origin/models/m.pte")
    git("init", "--initial-branch=main", "origin")
    git("-C", "origin", "add", ".")
    git("-C", "origin", "commit", "-m", "Add a model")
    git("clone", "origin", "workspace")
    for name in ("m.pte", "added.pte"):
        shutil.copy(zoo("slow_doubling"), tmp_path / "workspace/models" / name)

    done = step(models="models/m.pte", base_ref="main", args=DECISIVE)
    assert (done.status, done.outputs["regressed"]) == (3, "true"), done.log
    assert any(
        line.startswith("::error title=ptebench regression::Latency is slower (+") for line in done.commands
    )
    assert "slower" in done.summary.lower()

    done = step(models="models/added.pte", base_ref="main", args=shlex.join(QUICK))
    assert (done.status, done.outputs["answer"]) == (2, "failed")
    assert "main has no models/added.pte" in done.commands[0]

    git("-C", "workspace", "rm", "--force", "models/m.pte")
    done = step(models="models/added.pte", base_ref="main", args=DECISIVE)
    assert (done.status, done.outputs["answer"]) == (3, "regression"), done.log
    assert "compared with m.pte" in done.commands[0]


def test_one_suite_is_compared_with_the_base_branchs(step, zoo, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True, capture_output=True)

    bench = tmp_path / "origin/bench"
    bench.mkdir(parents=True)
    for name in ("changed", "kept"):
        shutil.copy(zoo("doubling"), bench / f"{name}.pte")
    (bench / "suite.yaml").write_text("models: '*.pte'\nupload: ${NIGHTLY_ALONE_HAS_THIS}\n")
    git("init", "--initial-branch=main", "origin")
    git("-C", "origin", "add", ".")
    git("-C", "origin", "commit", "-m", "Add a suite")
    git("clone", "--depth=1", f"file://{tmp_path}/origin", "workspace")

    done = step(models="bench/suite.yaml", base_ref="main", args=DECISIVE)
    assert (done.status, done.outputs["answer"], done.commands) == (0, "pass", []), done.log

    shutil.copy(zoo("slow_doubling"), tmp_path / "workspace/bench/changed.pte")
    done = step(models="bench/suite.yaml", base_ref="main", args=DECISIVE)
    assert (done.status, done.outputs["answer"], done.outputs["regressed"]) == (3, "regression", "true")
    assert json.loads(Path(done.outputs["result"]).read_text())["base_suite"]["unchanged"] == [
        "kept on local"
    ]
    assert not list((tmp_path / "runner temp").rglob("*.pte"))


def test_a_failed_upload_is_annotated(step, s3, zoo):
    with spy_on(s3.endpoint) as proxy:
        proxy.spoil = lambda _path, body: body[::-1]
        env = {**s3.env, "AWS_ENDPOINT_URL_S3": proxy.url, "AWS_MAX_ATTEMPTS": "1"}
        done = step(env=env, models=zoo("mlp"), upload=f"s3://{s3.bucket}/spoilt", args=shlex.join(QUICK))
    assert done.status == 1
    assert "could not be delivered" in done.commands[0]
    assert "could not be delivered" in done.summary


def test_inputs_and_names_stay_data(step, zoo, tmp_path):
    name = "-$(touch pwned); `touch pwned` ::add-mask::x,%0A.pte"
    shutil.copy(zoo("missing_backend"), tmp_path / "workspace" / name)
    done = step(models=name, out="$(touch pwned)", args=shlex.join(QUICK))
    assert done.status == 1
    [annotation] = done.commands
    assert annotation.startswith(
        "::error title=ptebench failed::-$(touch pwned); `touch pwned` ::add-mask::x,%250A"
    )
    assert json.loads(Path(done.outputs["result"]).read_text())["results"][0]["model"] == name[:-4]
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.parametrize(
    ("inputs", "status", "cause"),
    [
        ({"models": "build/*.pte"}, 2, "No file matches"),
        ({"args": "--threads 'two"}, 2, "quotes"),
        ({"merge": "shards"}, 1, "missing"),
    ],
)
def test_nothing_to_measure_is_never_green(step, inputs, status, cause):
    done = step(**inputs)
    assert (done.status, done.outputs["exit-status"]) == (status, str(status))
    assert cause in done.commands[0]
