import json
import shutil

import pytest

from device_agents.errors import UsageError
from orchestrator.plan.budgets import possible_limits
from orchestrator.plan.request import Request

MATRIX = """
    models:
      - "*.pte"
      - {export: "nets.py:small", name: net, precisions: [fp32, int8]}
    backends: [xnnpack, portable]
    threads: [1, 4]
    devices: all:boards
    defaults: {launches: 7, seed: 3}
    exclude:
      - {backend: portable, precision: int8}
      - {device: slow, threads: 4}
      - {model: b, device: pi5}
"""


def rows(workloads):
    return [" ".join([one.name, *one.variant.values(), *one.devices]) for one in workloads]


def test_axes_multiply_and_excludes_subtract(suite_workloads):
    cells = ["1 pi4", "1 pi5", "4 pi5"]
    exports = ["xnnpack fp32", "xnnpack int8", "portable fp32"]
    assert rows(suite_workloads(MATRIX)) == [
        *(f"a {cell}" for cell in cells),
        "b 1 pi4",
        *(f"net {export} {cell}" for export in exports for cell in cells),
    ]


@pytest.mark.parametrize("device", ["pi5", "PI5", "ssh://bench@pi5.invalid"])
def test_flags_override_the_file_and_keep_its_excludes(suite_workloads, device):
    workloads = suite_workloads(MATRIX, devices=(device,), threads=2, launches=1)
    assert [one.name for one in workloads] == ["a", "net", "net", "net"]
    settings = {(one.settings.threads, one.settings.launches, one.settings.seed) for one in workloads}
    assert settings == {(2, 1, 3)}


def test_a_rule_cannot_split_a_pool(suite_workloads):
    with pytest.raises(UsageError, match=r"any one of 2 devices\. Run on all:boards"):
        suite_workloads(MATRIX, devices=("boards",))


def test_later_and_nearer_budgets_win(suite_workloads):
    workloads = suite_workloads("""
        models: [a.pte, {path: b.pte, budgets: {latency: 1 ms}}]
        devices: [pi4, pi5]
        budgets:
          - {latency: 10 ms, peak_memory: 2 MiB}
          - {device: pi4, latency: 0.03 s}
    """)
    limits = list(map(possible_limits, workloads))
    assert [one["latency_ms.median"] for one in limits] == [30, 10, 1, 1]
    assert {one["memory.peak_rss_bytes"] for one in limits} == {2 * 2**20}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("models: a.pte\nbudgets: {model: aa, latency: 1 ms}", "no model is called 'aa'. Did you mean `a`"),
        ("models: a.pte\npasses: timing\nbudgets: {peak_heap: 1 MB}", "needs the memory pass"),
        ("models: a.pte\nexclude: {device: local}", "leave nothing to measure"),
        ("models:\n- a.pte\n- {path: a.pte, seed: 1}", ":3: .* from the one on line 2"),
        ("models: a.pte\ndevices: all:bords", ":2: devices: .* 'boards'"),
    ],
)
def test_a_suite_that_would_mislead_is_refused(suite_workloads, content, message):
    with pytest.raises(UsageError, match=message):
        suite_workloads(content)


def test_an_exclude_for_an_unknown_device_is_pointed_out(suite_workloads, capsys):
    suite_workloads("models: a.pte\nexclude: {device: pi6}")
    assert "suite.yaml:2: exclude: no device or tag is called 'pi6'" in capsys.readouterr().err


def test_a_pattern_that_matches_nothing_is_never_a_green_run(orchestrate, suite_file, tmp_path):
    done = orchestrate(suite_file("models: [a.pte, exported/*.pte]"), status=2)
    assert "no model matches exported/*.pte" in done.stderr
    assert not (tmp_path / "runs").exists()


def test_a_dry_run_exports_nothing_and_paths_follow_the_file(orchestrate, suite_file, tmp_path):
    elsewhere, cache = tmp_path / "elsewhere", tmp_path / "cache"
    elsewhere.mkdir()
    suite = suite_file("models: [a.pte, 'nets.py:small']\nupload: s3://bucket/runs")
    done = orchestrate(suite, "--dry-run", "--json", cwd=elsewhere, env={"ORCHESTRATE_CACHE": str(cache)})
    printed = json.loads(done.stdout)
    assert [(entry["model"], entry["exists"]) for entry in printed["plan"]] == [
        ("a", True),
        ("nets-small", False),
    ]
    assert printed["upload"] == "s3://bucket/runs"
    assert not cache.exists()


def test_a_shard_exports_only_what_it_runs(suite_file, tmp_path):
    suite = suite_file("models: [{path: a.pte, devices: pi4}, {export: 'nets.py:small', devices: pi5}]")
    plan = Request([str(suite)], {"devices": ("pi4",)}, tmp_path / "devices.yaml", shard="1/2").plan([])
    assert [case.model for case in plan.cases] == ["a"]
    assert [other["model"] for other in plan.shard["elsewhere"]] == ["nets-small"]


def test_namesakes_keep_their_own_results_and_a_broken_budget_exits_3(orchestrate, suite_file, tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        shutil.copy(tmp_path / "a.pte", tmp_path / folder / "model.pte")
    suite_file("""
        models:
          - old/model.pte
          - {path: new/model.pte, budgets: {peak_memory: 1 kB}}
        defaults: {passes: timing, launches: 1, iterations: 3, warmup: 0}
        budgets: {latency: 1 min, load_time: 1 min, peak_memory: 10 GB}
    """)
    old, new = json.loads(orchestrate("--json", status=3).stdout)["results"]
    assert [old["variant"], new["variant"]] == [{"file": "old/model.pte"}, {"file": "new/model.pte"}]
    assert [budget["broken"] for budget in old["budgets"]] == [False, False, False]
    assert [budget["broken"] for budget in new["budgets"]] == [False, False, True]
    assert new["budgets"][2]["value"] == new["timing_peak_rss_bytes"]["median"]


def test_a_budget_that_was_not_measured_is_no_pass(orchestrate, suite_file, zoo):
    suite_file(f"models: {zoo('missing_backend')}\npasses: timing\nbudgets: {{latency: 1 min}}")
    [result] = json.loads(orchestrate("--json", status=1).stdout)["results"]
    assert [(budget["value"], budget["broken"]) for budget in result["budgets"]] == [(None, None)]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--atol=1 --tokenizer", "no reference"),
        ("--executorch", "not an ExecuTorch version"),
        ("--runner", "absent"),
        ("--inputs", "Cannot read"),
    ],
)
def test_a_dry_run_refuses_what_a_run_would(orchestrate, flag, cause):
    assert cause in orchestrate("--dry-run", *flag.split(), "absent", status=2).stderr


def test_the_printed_plan_names_each_variant_in_full(orchestrate, tmp_path):
    (tmp_path / "suite.yaml").write_text(
        "models: [{export: 'hf:owner/classifier'}]\nprecisions: [fp32, int8]\nthreads: 4\n"
    )
    rows = [line.split() for line in orchestrate("--dry-run").stdout.splitlines()]
    assert ["model", "backend", "precision", "threads", "method", "device"] in rows
    assert ["classifier", "xnnpack", "int8", "4", "-", "local"] in rows


def test_combinations_are_counted_before_they_are_made(orchestrate, suite_file):
    lists = {"threads": range(1, 201), "prompt_tokens": range(1, 501), "depth": range(401)}
    suite = suite_file("models: a.pte\n" + "".join(f"{key}: {list(one)}\n" for key, one in lists.items()))
    flags = [f"--{key.replace('_', '-')}={','.join(map(str, one))}" for key, one in lists.items()]
    for words in ([suite], ["a.pte", *flags], ["ab", "a.pte", "b.pte", *flags]):
        assert "40,100,000 combinations" in orchestrate(*words, status=2).stderr


def test_an_argument_that_is_not_utf_8_is_named(orchestrate):
    assert r"--prompt caf\xe9 is not UTF-8" in orchestrate("--prompt", "caf\udce9", status=2).stderr
