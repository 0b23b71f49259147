import shutil
import textwrap

import pytest

from orchestrator.demo import DEMO_MODEL
from orchestrator.plan.request import Request

INVENTORY = """
devices:
  pi4: {url: "ssh://bench@pi4.invalid", tags: [boards, slow]}
  pi5: {url: "ssh://bench@pi5.invalid", tags: [boards]}
"""


@pytest.fixture
def suite_file(tmp_path):
    """Writes `suite.yaml` into a folder that holds a.pte, b.pte, nets.py and an inventory."""
    for name in ("a.pte", "b.pte"):
        shutil.copy(DEMO_MODEL, tmp_path / name)
    (tmp_path / "nets.py").write_text("raise RuntimeError('this was not meant to be exported')\n")
    (tmp_path / "devices.yaml").write_text(INVENTORY)

    def write(content):
        path = tmp_path / "suite.yaml"
        path.write_bytes(
            textwrap.dedent(content).lstrip("\n").encode() if isinstance(content, str) else content
        )
        return path

    return write


@pytest.fixture
def suite_workloads(suite_file, tmp_path):
    """The workloads of a dry run, with the given flags."""

    def expand(content, **overrides):
        request = Request([str(suite_file(content))], overrides, tmp_path / "devices.yaml")
        return request.workloads(dry_run=True)[0]

    return expand
