"""Runs the export worker on several folders, with one slow import of torch between them."""

import importlib
import os
import sys
from pathlib import Path

from orchestrator.export.worker.__main__ import main

SLOW_IMPORTS = (
    "orchestrator.export.worker.steps",
    "orchestrator.export.worker.hugging_face",
    "executorch.backends.xnnpack.partition.xnnpack_partitioner",
    "executorch.devtools",
)

if __name__ == "__main__":
    os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    for folder in sys.argv[1:]:
        if os.fork() == 0:
            main(Path(folder))
            os._exit(0)
        os.wait()
