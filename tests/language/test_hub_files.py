"""Ready files on the Hub, against a stand-in."""

import shutil

import pytest

from tests.support.command import QUICK
from tests.support.generating import ONCE, results
from tests.support.hub import FIRST, SECOND, stand_in_hub


@pytest.fixture
def hub(tmp_path, zoo):
    """A repository of ready files. Importing torch fails in the commands that reach it."""
    folder = tmp_path / "repository"
    (folder / "xnnpack").mkdir(parents=True)
    shutil.copy(zoo("llm_static"), folder / "xnnpack/chat.pte")
    shutil.copy(zoo("hub_language_model").with_name("llama") / "tokenizer.json", folder)
    shutil.copy(zoo("mlp_external"), folder / "net.pte")
    shutil.copy(next(zoo("mlp_external").parent.glob("*.ptd")), folder / "weights.ptd")
    (folder / "config.json").write_text("{}")
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    with stand_in_hub(folder, tmp_path / "home") as server:
        yield server


def test_a_file_comes_with_its_tokenizer_and_is_downloaded_once(orchestrate, hub):
    words = ("hf:lab/ready/xnnpack/chat.pte", *ONCE, "--prompt=Once upon a time")
    for more in ({}, {}, {"HF_HUB_OFFLINE": "1"}):
        [result] = results(orchestrate(*words, env=hub.env | more))
        assert result["model"] == "chat" and result["generation"]["text"]
    assert hub.downloads == ["xnnpack/chat.pte", "tokenizer.json"]


def test_a_suite_names_one_with_its_weights_and_follows_its_repository(orchestrate, hub, zoo, tmp_path):
    (tmp_path / "suite.yaml").write_text("models: ['hf:lab/ready/net.pte']")
    [first] = results(orchestrate(*QUICK, "--json", env=hub.env))
    assert "data.0" in first["hashes"] and "xnnpack/chat.pte" not in hub.downloads
    hub.commit = SECOND
    shutil.copy(zoo("mlp"), hub.folder / "net.pte")
    later, pinned = results(
        orchestrate("suite.yaml", f"hf:lab/ready/net.pte@{FIRST}", *QUICK, "--json", env=hub.env)
    )
    assert later["hashes"]["model"] != pinned["hashes"]["model"] == first["hashes"]["model"]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("hf:lab/ready", "hf:lab/ready/net.pte hf:lab/ready/xnnpack/chat.pte"),
        ("hf:lab/ready/chat.pte", "has no file chat.pte"),
        ("hf:lab/gated-403/net.pte", "is gated"),
        ("hf:lab/absent/net.pte", "no repository lab/absent"),
        ("hf:lab/net.pte", "Write hf:OWNER/REPOSITORY/FILE.pte"),
    ],
)
def test_a_name_that_is_no_file_says_what_to_write(orchestrate, hub, target, said):
    assert said in " ".join(orchestrate(target, env=hub.env, status=2).stderr.split())
    assert not hub.downloads
