"""`python -m orchestrator.export.worker FOLDER` reads the request there, and leaves a model and a report."""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

from device_agents.contract import Json
from device_agents.host.files import write_atomically
from orchestrator.backends import BY_NAME
from orchestrator.export.exporter import REPORT, REQUEST
from orchestrator.export.request import ExportRequest
from orchestrator.export.side_by_side import Room
from orchestrator.export.worker.causes import describe_failure


def main(work: Path) -> None:
    stored = json.loads((work / REQUEST).read_bytes())
    etrecord, task, room = (stored.pop(key, None) for key in ("etrecord", "task", "room"))
    request = ExportRequest.from_json(stored)
    report: Json
    try:
        with BY_NAME[request.backend].export_environment():
            from orchestrator.export.worker import stages

            if task:
                run = importlib.import_module(f"orchestrator.export.worker.{task[0]}").run
                report = {"read": stages.derive_into(work, request, run, Path(task[1]))}
            else:
                report = {"read": stages.export_into(work, request, bool(etrecord), room and Room(**room))}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        report = describe_failure(error)
    write_atomically(work / REPORT, json.dumps(report))


if __name__ == "__main__":
    # ExecuTorch looks for its helper programs on PATH, which lacks them if the environment isn't activated.
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), os.path.dirname(sys.executable)])
    main(Path(sys.argv[1]))
    os._exit(0)  # unloading torch takes seconds, and a thread of the model's could keep the process alive
