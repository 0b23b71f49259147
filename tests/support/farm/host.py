"""The farm's test host: unpacks the package, and runs the test spec's commands in one shell."""

import json
import os
import shlex
import subprocess
import sys
import zipfile

import yaml

_PYTHON = f"{shlex.quote(sys.executable)} -S"  # the farm's has none of this project's dependencies
_TOOLS = {
    # As the real one, it succeeds even for a version that the host lacks.
    "devicefarm-cli": """
        if [ "$*" = "use python ${STAND_IN_PYTHON:-3.11}" ]; then : >"$HOME/chosen"
        else echo Unknown software version; fi""",
    "python3": f"""
        [ -e "$HOME/chosen" ] && exec {_PYTHON} "$@"
        [ "$1" = -c ] && exec {_PYTHON} -c "import sys; sys.version_info = (3, 9); $2"
        echo Python 3.9; [ "$1" = --version ]""",
}


def run_testspec(folder, package, spec_path, platform, udid, env, work_changes):
    """Returns whether the test phase passed, the log's path and the artifacts' archive."""
    spec = yaml.safe_load(spec_path.read_text())
    assert spec["version"] == 0.1
    assert spec[f"{platform}_test_host"] == "default"
    assert spec["artifacts"] == ["$DEVICEFARM_LOG_DIR"]
    assert set(spec["phases"]) <= {"install", "pre_test", "test", "post_test"}
    unpacked, logs, tools = (folder / name for name in ("package", "logs", "bin"))
    logs.mkdir(parents=True)
    tools.mkdir()
    for name, body in _TOOLS.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)
    with zipfile.ZipFile(package) as archive:
        archive.extractall(unpacked)
    work = unpacked / "work.json"
    work.write_text(json.dumps(json.loads(work.read_text()) | work_changes))

    script = "\n".join(command for phase in spec["phases"].values() for command in phase["commands"])
    variables = {
        **env,
        "PATH": os.pathsep.join([str(tools), env.get("PATH", os.defpath)]),
        "HOME": str(folder),
        "DEVICEFARM_DEVICE_UDID": udid,
        "DEVICEFARM_DEVICE_PLATFORM_NAME": {"android": "Android", "ios": "iOS"}[platform],
        "DEVICEFARM_TEST_PACKAGE_PATH": str(unpacked),
        "DEVICEFARM_LOG_DIR": str(logs),
    }
    output, artifacts = folder / "output.txt", folder / "artifacts.zip"
    with output.open("w") as log:
        done = subprocess.run(["bash", "-e", "-c", script], env=variables, cwd=folder, stdout=log, stderr=log)
    with zipfile.ZipFile(artifacts, "w") as archive:
        for path in logs.rglob("*"):
            # The service really does use the variable's name as a folder's.
            archive.write(path, f"Host_Machine_Files/$DEVICEFARM_LOG_DIR/{path.relative_to(logs)}")
    return done.returncode == 0, output, artifacts
