"""More is better for a rate. The launches here are synthetic."""

import json
from dataclasses import replace

import pytest

from device_agents.host.files import write_atomically
from orchestrator.pipeline.documents import analyse
from orchestrator.plan.model import Pair, Plan
from orchestrator.publish.manifest import describe
from orchestrator.report.history.series import build_history
from orchestrator.report.terminal import render_comparisons
from orchestrator.runfolder import RunFolder, dump_json
from tests.support.synthetic_launches import case, launch

METHOD = {"method": "forward"}
JOB = {"generate_tokens": 3, "language_model": {"prefill": METHOD, "decode": METHOD, "context_tokens": 48}}
LANGUAGE = {"convention": "executorch", "kv_cache_bytes": 1024, "decode_bytes": 10**6}


def write(folder, name, index, result):
    outcome = {"status": "ok", "pass": folder.qualified(name), "index": index, "started": index, "seconds": 1}
    write_atomically(folder.launch_path(name, index) / "outcome.json", dump_json(outcome))
    write_atomically(folder.launch_path(name, index) / "result.json", dump_json(result))


def generating(path, *token_ms, paired=False):
    """A case for each time of a decode step. Each prefills 8 tokens in 4 ms."""
    cases = [
        replace(case(build=str(ms), passes=("generate",)), job=JOB, language=LANGUAGE) for ms in token_ms
    ]
    pairs = (Pair(*(one.id for one in cases)),) if paired else ()
    run = RunFolder.create(path, Plan(path.name, "2026-01-01T00:00:00Z", (), tuple(cases), {}, pairs))
    for folder, ms in zip(map(run.of, cases), token_ms, strict=True):
        times = {"ttft_ns": 4.1e6, "prefill_ns": 4e6, "token_ns": [ms * 1e6] * 2, "loop_ns": ms * 1e4}
        told = {
            "prompt_tokens": 8,
            "depth": 0,
            "prefill_calls": 1,
            "token_ids": [1, 2, 3],
            "repeatable": True,
        }
        for index in range(12):
            extra = {"generation": {**told, "runs": [times]}, "check": None, "timed_outputs": {}}
            write(folder, "generate", index, launch(None, **extra)[0])
            for step, tokens, ns in (("prompt", 8, 4e6), ("decode", 1, ms * 1e6)) if paired else ():
                write(
                    folder.at_step(step),
                    "timing",
                    index,
                    launch([ns] * 6, step={"name": step, "tokens": tokens})[0],
                )
        folder.mark_done()
    return run, analyse(run)


def test_the_figures_follow_their_definitions(tmp_path):
    generation = generating(tmp_path / "run", 10)[1]["results"][0]["generation"]
    medians = [
        generation[name]["median"] for name in ("ttft_ms", "prefill_tokens_per_s", "decode_tokens_per_s")
    ]
    assert medians == [4.1, 2000, 100]
    assert (generation["decode_bytes_per_s"], generation["loop_share"]) == (10**8, 0.005)


@pytest.mark.parametrize(("new_ms", "verdict", "status"), [(20, "slower", 3), (5, "faster", 0)])
def test_a_rate_that_falls_is_slower(orchestrate, tmp_path, new_ms, verdict, status):
    generating(tmp_path / "base", 10)
    generating(tmp_path / "new", new_ms)
    unpaired = json.loads(orchestrate("compare", "base", "new", "--json", status=status).stdout)
    for document in (unpaired, generating(tmp_path / "ab", 10, new_ms, paired=True)[1]):
        [decode] = [one for one in document["comparisons"] if one["metric"] == "decode_rate"]
        assert (decode["verdict"], decode["ratio"]) == (verdict, pytest.approx(10 / new_ms))
        assert (decode["base"]["value"], decode["new"]["value"]) == (100, 1000 / new_ms)
        assert decode["first_differing_token"] is None


def test_a_comparison_of_rates_keeps_every_word_within_80_columns(tmp_path):
    lines = render_comparisons(generating(tmp_path / "ab", 0.001, 0.002, paired=True)[1]).splitlines()
    assert max(map(len, lines)) <= 80 and "…" not in "".join(lines)
    assert "  time to first token" in lines
    assert any(line.startswith("  decode rate") and line.endswith("slower") for line in lines)


def test_the_history_marks_a_fall_in_a_rate_as_worse(tmp_path):
    runs = []
    for serial, ms in enumerate([10] * 4 + [20] * 4):
        manifest = describe(*generating(tmp_path / str(serial), ms), {})
        runs.append({**manifest, "created": f"2026-01-0{serial + 1}T00:00:00Z", "url": "", "branch": "main"})
    [series] = build_history("", runs[::-1], (), (), ["decode_tokens_per_s"])["series"]
    assert [(step["point"], step["ratio"], step["worse"]) for step in series["steps"]] == [(4, 0.5, True)]
