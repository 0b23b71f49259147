"""Exports of a name on the Hub, against a stand-in that answers as huggingface_hub's source expects."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.hub import FIRST, SECOND, stand_in_hub

GATED = """
import json, pathlib
from transformers.utils import cached_file
from orchestrator.export.worker.causes import describe_failure, step
for name in ("lab/gated-401", "lab/gated-403"):
    try:
        with step(pathlib.Path(), "loading the model"):
            cached_file(name, "config.json")
    except Exception as error:
        print(json.dumps(describe_failure(error)))
"""


@pytest.fixture
def hub(tmp_path):
    with stand_in_hub(tmp_path, tmp_path / "hub") as server:
        server.env["ORCHESTRATE_CACHE"] = str(tmp_path / "cache")
        yield server


def test_an_export_follows_the_hub_while_it_answers(hub, zoo, orchestrate):
    hub.folder = zoo("hub_folders").with_name("image")
    words = ("export", "hf:lab/image", "--backend=portable", "-o", "image.pte", "--json")
    assert json.loads(orchestrate(*words, "--no-etrecord", env=hub.env).stdout)["revision"] == FIRST

    def look(**more):
        return orchestrate("hf:lab/image", "--backend=portable", "--dry-run", env=hub.env | more).stderr

    assert look().endswith("from the cache (--force exports it again)\n")
    hub.commit = SECOND
    assert f"needs a new export: the model is now at revision {SECOND[:12]}" in look()
    assert "from the cache" in look(HF_HUB_OFFLINE="1")
    hub.shutdown()
    hub.server_close()
    assert "from the cache (--force exports it again); the Hub did not say" in look()


def test_a_gated_model_gets_a_word_on_its_licence(hub, tmp_path, pytestconfig):
    env = {**os.environ, **hub.env, "PYTHONPATH": str(pytestconfig.rootpath)}
    printed = subprocess.check_output([sys.executable, "-c", GATED], cwd=tmp_path, env=env, text=True)
    anonymous, refused = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    assert "not logged in" in anonymous["error"] and "has no access" in refused["error"]
    for failure, name in ((anonymous, "gated-401"), (refused, "gated-403")):
        assert f"Accept its licence at {hub.env['HF_ENDPOINT']}/lab/{name}" in failure["remedy"]
        assert "hf auth login" in failure["remedy"]
