"""The tutorial's commands run, and the manual's links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from device_agents.ownership.cache import STORE, TAG, store
from tests.support.command import ANY_VERDICT

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HUB_NAME = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def test_the_tutorials_commands_run_on_a_tiny_model(orchestrate, zoo, tmp_path):
    shutil.copytree(zoo("hub_classifiers").with_name("text"), tmp_path / "tiny")
    (tmp_path / "examples").mkdir()
    shutil.copy(zoo("hub_classifiers").with_name("texts.csv"), tmp_path / "examples/reviews.csv")
    (tmp_path / "devices.yaml").write_text("devices: {pixel8: local}")
    env = {"ORCHESTRATE_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    orchestrate("--passes=timing", "--launches=1", "--iterations=1")  # builds the runner in the shared cache
    (tmp_path / "cache" / STORE).mkdir(parents=True)
    for name in (TAG, "runners"):
        (tmp_path / "cache" / STORE / name).symlink_to(store() / name)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    naming, *lines = "".join(blocks).splitlines()
    assert naming == f"MODEL={HUB_NAME}"
    said = []
    for line in lines:
        program, *words = shlex.split(line.replace("$MODEL", "hf:./tiny"))
        assert program == "orchestrate"
        brief = ["--time-budget=0.2"] if "--out" in words else []
        is_judged = {"ab", "--budget"} & {*words}
        said.append(orchestrate(*words, *brief, env=env, status=ANY_VERDICT if is_judged else 0).stdout)
    first, verbose, sweep, fp32, int8, verdict, devices, phone, markdown = said
    assert "Output check: passed" in first and "Top modules" in verbose
    assert "Best latency on local" in sweep and "Agreement" in sweep
    assert "from the cache" in fp32 and "from the cache" in int8
    assert "The outputs agree" in verdict and "### Comparisons" in markdown
    assert "pixel8" in devices and "int8 on pixel8" in phone


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
