"""The stored format-1 run, in every format, against what the release that stored it printed."""

import json
import re
import zipfile
from pathlib import Path

import pytest

from tests.stored.test_stored_runs import holds

HERE = Path(__file__).parent
COMMANDS = {
    "terminal": ("report", "run"),
    "compare": ("compare", "run", "run"),
    "compare-markdown": ("compare", "run", "run", "--markdown"),
    **{
        name: ("report", "run", "--format", name)
        for name in ("markdown", "csv", "junit", "pytorch-v3", "github-action-benchmark")
    },
}


def pinned(name):
    return (HERE / "run-format-1-outputs" / f"{name}.txt").read_text()


@pytest.fixture(params=["as stored", "analysed again"])
def run(request, tmp_path):
    with zipfile.ZipFile(HERE / "run-format-1.zip") as archive:
        archive.extractall(tmp_path / "run")
    if request.param == "analysed again":
        (tmp_path / "run/result.json").unlink()
    return tmp_path / "run"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_format_says_what_it_said(orchestrate, run, name):
    assert orchestrate(*COMMANDS[name]).stdout == pinned(name)


def test_compare_keeps_its_intervals_and_their_confidence(orchestrate, run):
    comparisons = json.loads(orchestrate("compare", run, run, "--json").stdout)["comparisons"]
    assert holds(comparisons, json.loads(pinned("compare-json")))


def test_the_page_keeps_its_figures(orchestrate, run):
    orchestrate("report", run, "-o", "page.html")
    page = (run.parent / "page.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert holds(data, json.loads(pinned("html-data")))
