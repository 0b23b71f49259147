"""Which cases a budget selects, and those that would check nothing."""

import json
import shutil

import pytest

from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.config.rules import parse_budget
from orchestrator.demo import DEMO_MODEL
from orchestrator.formats.overview import overview
from orchestrator.plan.request import Request
from tests.support.command import QUICK

OWN_SHAPE = show_shapes(one["shape"] for one in overview(DEMO_MODEL)["methods"][0]["inputs"])


@pytest.fixture
def limited(suite_file, tmp_path, zoo):
    """The labels of the planned cases that have a budget."""
    shutil.copy(zoo("llm_executorch"), tmp_path / "llm.pte")
    shutil.copy(zoo("doubling"), tmp_path / "plain.pte")

    def plan(content, shard=None, **overrides):
        request = Request([str(suite_file(content))], overrides, tmp_path / "devices.yaml", shard=shard)
        return [case.label for case in request.plan([]).cases if case.budgets]

    return plan


@pytest.mark.parametrize(
    ("models", "selector", "selected"),
    [
        ("[a.pte, llm.pte]", "depth: 0", ["llm"]),
        ("[a.pte, plain.pte]", f"shape: {OWN_SHAPE}", ["a"]),
        ("[a.pte, plain.pte]", "backend: xnnpack", ["a"]),
        ("[a.pte, plain.pte]", "backend: portable", ["plain"]),
        ("[a.pte]", "precision: fp32", ["a"]),
        ("[{path: a.pte, cpus: 0-1}, {path: b.pte, cpus: 0}]", "threads: 2", ["a"]),
        ("[{path: a.pte, cpus: 0-1}, b.pte]", "cpus: [0, 1]", ["a"]),
    ],
)
def test_a_budget_selects_by_the_values_in_effect(limited, models, selector, selected):
    assert limited(f"models: {models}\nbudgets: {{{selector}, latency: 1 ns}}") == selected


def test_a_default_prompt_is_selected_by_its_length(limited, tmp_path):
    [case] = Request([str(tmp_path / "llm.pte")], {}).plan([]).cases
    rule = f"{{prompt_tokens: {case.job['prompt_tokens']}, ttft: 1 ns}}"
    assert limited(f"models: [a.pte, llm.pte]\nbudgets: {rule}") == ["llm"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("budgets: {precision: int8, latency: 1 s}", ":2: .* selects nothing: .* precision is fp32"),
        ("budgets: {depth: 0, latency: 1 s}", "depth is not set"),
        ("budgets: {device: pi6, latency: 1 s}", "selects nothing that the suite runs"),
        ("budgets: {threads: 4, latency: 1 s}", "cannot tell whether .* the device chooses them"),
        ("budgets: {ttft: 1 s}", "not a language model"),
        ("budgets: {real_time_factor: 1}", "needs a speech model"),
        ("budgets: {cycles: 1 M}\ncounters: instructions", "needs the event cycles"),
        ("budgets: {missed_frames: 1%}\npasses: sustained", "Give --rate"),
    ],
)
def test_a_budget_that_would_check_nothing_is_refused(limited, lines, message):
    with pytest.raises(UsageError, match=message):
        limited(f"models: a.pte\n{lines}")


def test_an_idle_budget_is_refused_before_an_export(limited):
    with pytest.raises(UsageError, match="precision is fp32"):
        limited("models: 'nets.py:small'\nbudgets: {precision: int8, latency: 1 s}")


def test_flags_and_shards_may_leave_a_budget_out_but_hide_no_mistake(limited, capsys):
    suite = "models: a.pte\ndevices: [pi4, pi5]\nthreads: [1, 2]\nbudgets: {%s, latency: 1 s}"
    assert limited(suite % "device: pi5", devices=("pi4",), shard="1/2") == []
    assert not capsys.readouterr().err
    assert limited(suite % "device: pi5", devices=("pi4",)) == []
    assert limited(suite % "threads: 2", threads=1) == []
    assert capsys.readouterr().err.count("the flags leave out all that this budget selects") == 2
    for shard in (None, "1/2"):
        with pytest.raises(UsageError, match="threads is 1 or 2"):
            limited(suite % "threads: 3", devices=("pi4",), shard=shard)


@pytest.mark.parametrize("command", [("--dry-run",), ("matrix",)])
def test_a_preview_refuses_an_idle_budget(orchestrate, suite_file, command):
    suite = suite_file("models: a.pte\nbudgets: {backend: vulkan, latency: 1 s}")
    assert "backend is xnnpack" in orchestrate(*command, suite, status=2).stderr


def test_the_flag_comes_after_the_suites_budgets(orchestrate, suite_file):
    suite = suite_file("models: a.pte\nbudgets: {peak_memory: 1 GB, load_time: 1 min}")
    done = orchestrate(suite, *QUICK, "--budget", "peak_memory=1kB", "--json", status=3)
    assert [one["broken"] for one in json.loads(done.stdout)["results"][0]["budgets"]] == [True, False]


def test_ab_holds_the_new_side_to_the_flag(orchestrate):
    done = orchestrate(
        "ab", DEMO_MODEL, DEMO_MODEL, *QUICK, "--budget", "peak_memory=1kB", "--json", status=3
    )
    assert [len(result["budgets"]) for result in json.loads(done.stdout)["results"]] == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [("latency", "not METRIC=LIMIT"), ("latncy=1ms", "`latency`"), ("latency=12", "unit")],
)
def test_a_mistyped_flag_is_named(text, message):
    with pytest.raises(UsageError, match=message):
        parse_budget(text)
