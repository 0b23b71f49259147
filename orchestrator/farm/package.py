"""What is uploaded for one farm run: the test package, its test spec and, for iOS, the app."""

import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import device_agents
import orchestrator
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.errors import DeviceError, UsageError
from device_agents.host.files import HostFile
from orchestrator.execute.worker import Unit
from orchestrator.farm import limits
from orchestrator.farm.host import WORK
from orchestrator.formats.origins import encode_origins, load_origins, origins_path
from orchestrator.plan.model import Case, Delivery, Plan
from orchestrator.runfolder import dump_json

_PYTHONS = "3.11 3.12 3.13 3.14"  # each kind of test host offers only some
_IS_NEW_ENOUGH = "python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'"


def testspec(platform: str) -> str:
    """Holds no text of the user's. Measuring needs only the standard library, so nothing is installed."""
    return f"""\
version: 0.1
{platform}_test_host: default
phases:
  install:
    commands:
      # Asking for a Python that the host lacks is no error, so each choice is checked.
      - |-
        for version in {_PYTHONS}; do
          devicefarm-cli use python $version || true
          if {_IS_NEW_ENOUGH}; then break; fi
        done
  test:
    commands:
      - |-
        if {_IS_NEW_ENOUGH}; then
          cd "$DEVICEFARM_TEST_PACKAGE_PATH" && python3 -m orchestrator.pipeline.farm_host
        else
          echo "This test host has no Python 3.11 or later, only $(python3 --version). Choose another phone."
          false
        fi
artifacts:
  - $DEVICEFARM_LOG_DIR
"""


def fitting(units: Sequence[Unit]) -> list[Unit]:
    """As many of the first units as one package holds, and at least one."""
    files: dict[str, int] = {}
    for count, unit in enumerate(units):
        files.update((file.sha256, file.size) for case in unit for file in _files(case))
        if count and sum(files.values()) > limits.PACKAGE_BYTES:
            return list(units[:count])
    return list(units)


def write_package(
    path: Path, plan: Plan, cases: Sequence[Case], runners: Mapping[str, RunnerBundle], platform: str
) -> None:
    """`runners` holds each case's runner by its id."""
    contents = {_packed(file).path.as_posix(): file.path for case in cases for file in _files(case)}
    for case in cases:
        runner = runners[case.id]
        needed = (MANIFEST, *runner.for_job(case.job).files)  # the host narrows the bundle in the same way
        contents |= {f"{_runner_folder(runner)}/{name}": runner.root / name for name in needed}
    for package in (orchestrator, device_agents):
        root = Path(package.__path__[0])
        sources = (file for file in root.rglob("*") if file.is_file() and file.suffix != ".pyc")
        contents |= {file.relative_to(root.parent).as_posix(): file for file in sources}
    packed_cases = tuple(
        replace(
            case,
            files={role: _packed(file) for role, file in case.files.items()},
            attachments={name: _packed(file) for name, file in case.attachments.items()},
            settings=replace(case.settings, runner=_runner_folder(runners[case.id])),
        )
        for case in cases
    )
    pairs = tuple(pair for pair in plan.pairs if pair.base in runners)
    work = {
        "plan": replace(plan, cases=packed_cases, pairs=pairs, devices={}, delivery=Delivery()).to_json(),
        "platform": platform,
        "seconds": limits.MEASURING_SECONDS,
        "stop_at_bytes": limits.STOP_AT_BYTES,
        "keep_bytes": limits.KEEP_BYTES,
    }
    # Weights hardly compress, so nothing is deflated.
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr(WORK, dump_json(work))
        for name, text in _origins(cases).items():
            archive.writestr(name, text)
        for name, source in contents.items():
            archive.write(source, name)


def write_ipa(path: Path, runners: Sequence[RunnerBundle]) -> None:
    if len({runner.sha256 for runner in runners}) != 1:
        raise DeviceError("A Device Farm run installs one iOS app", "Use one --runner for all its models.")
    runner = runners[0]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, file in runner.files.items():
            if name.partition("/")[0].endswith(".app"):
                archive.write(file.path, f"Payload/{name}")


def _origins(cases: Sequence[Case]) -> dict[str, str]:
    """What names the operators goes beside each model, in place of its ETRecord."""
    texts = {}
    for model in {case.files["model"] for case in cases if "trace" in case.settings.passes}:
        with suppress(UsageError):  # the result then says that there are no names
            if origins := load_origins(model):
                texts[origins_path(_packed(model).path).as_posix()] = encode_origins(origins, model.sha256)
    return texts


def _files(case: Case) -> list[HostFile]:
    return [*case.files.values(), *case.attachments.values()]


def _packed(file: HostFile) -> HostFile:
    return replace(file, path=Path("files") / file.sha256)


def _runner_folder(runner: RunnerBundle) -> str:
    return f"runners/{runner.sha256[:16]}"
