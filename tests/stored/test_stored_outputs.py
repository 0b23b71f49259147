"""The stored format-1 run, in every format, against what the release that stored it printed."""

import json
import re
import zipfile
from pathlib import Path

import pytest

from orchestrator.pipeline.documents import current_document
from orchestrator.publish.manifest import describe
from orchestrator.runfolder import RunFolder
from tests.stored.test_stored_runs import holds

HERE = Path(__file__).parent
# That release's default for every metric.
COMPARE = ("compare", "run", "run", "--threshold=2%,load=2%,peak_memory=2%")
COMMANDS = {
    "terminal": ("report", "run", "--verbose"),
    "compare": COMPARE,
    "compare-markdown": (*COMPARE, "--markdown"),
    **{
        name: ("report", "run", "--format", name)
        for name in ("markdown", "csv", "junit", "pytorch-v3", "github-action-benchmark")
    },
}


# Each of these was wrong in that release.
CORRECTIONS = {
    # A comparison showed another peak than the summary, under another name.
    r"([Pp]eak) memory": r"\1 RSS",
    r"9\.01 MiB": "9.16 MiB",
    r"9\.02 MiB": "9.17 MiB",
    r'"value": 9447424': '"value": 9609216',
    r'"value": 9455616': '"value": 9613312',
    # A comparison's before and after did not give its ratio.
    r"183 µs([ |]+)184 µs(?=[ |]+\+1\.8%)": r"183.0 µs\g<1>186.3 µs",
    r"785 µs(?=[ |]+\+0\.4%)": "800 µs",
    r'"183 \\u00b5s",(\s+"new_text"): "184': r'"183.0 \\u00b5s",\1: "186.3',
    r'"new_text": "785': '"new_text": "800',
    # XNNPACK's own timing can cost far more than "slightly".
    r"(?s)This runtime is a tracer build.*?faster\.(</sub>)?": " ",
    # Generated inputs had no warning.
    r'(?m)^   "warnings": \d,\n': "",
}


def pinned(name):
    text = (HERE / "run-format-1-outputs" / f"{name}.txt").read_text()
    for wrong, right in CORRECTIONS.items():
        text = re.sub(wrong, right, text)
    return text


def words(text):
    return [word.rstrip(".") for word in re.findall(r"[^\s<>|]+", text)]


@pytest.fixture(params=["as stored", "analysed again"])
def run(request, tmp_path):
    with zipfile.ZipFile(HERE / "run-format-1.zip") as archive:
        archive.extractall(tmp_path / "run")
    if request.param == "analysed again":
        (tmp_path / "run/result.json").unlink()
    return tmp_path / "run"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_format_says_what_it_said(orchestrate, run, name):
    """A later release may say more, so the pinned words need only come in their order."""
    said = orchestrate(*COMMANDS[name]).stdout
    if name == "csv":  # a new column goes last
        rows = zip(said.splitlines(), pinned(name).splitlines(), strict=True)
        assert [now.rpartition(",")[0] == then for now, then in rows] == [True] * 3
        return
    if name in ("pytorch-v3", "github-action-benchmark"):
        entries = [one for one in json.loads(said) if not one.get("name", "").endswith("model size")]
        assert entries == json.loads(pinned(name))
    rest = iter(words(said))
    assert [word for word in words(pinned(name)) if word not in rest] == []


def test_compare_keeps_its_intervals_and_their_confidence(orchestrate, run):
    comparisons = json.loads(orchestrate(*COMPARE, "--json").stdout)["comparisons"]
    comparisons = [one for one in comparisons if one["metric"] not in ("peak_heap", "model_size")]
    for one in comparisons:
        one["reason"] = one["reason"] and one["reason"].partition(". It rules out")[0]
        one["outputs"] = None  # that release did not compare them
    assert holds(comparisons, json.loads(pinned("compare-json")))


def test_the_page_keeps_its_figures(orchestrate, run):
    orchestrate("report", run, "-o", "page.html")
    page = (run.parent / "page.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert holds(data, json.loads(pinned("html-data")))


def test_the_manifest_keeps_its_figures(run):
    folder = RunFolder.open(run)
    assert holds(describe(folder, current_document(folder), {}), json.loads(pinned("manifest")))
