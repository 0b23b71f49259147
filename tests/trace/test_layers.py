"""The operators inside an XNNPACK call: their modules, work, counts and limits."""

import json
import shutil
from itertools import pairwise

import pytest

from orchestrator.analysis.trace.modules import top_modules
from orchestrator.analysis.trace.together import Calls, estimate_in_place
from orchestrator.backends.xnnpack.lineage import lineage
from orchestrator.formats.pte import read_xnnpack_graphs
from orchestrator.readings.work import is_product
from tests.report.test_schema import check
from tests.support.browser import open_page
from tests.support.command import ANY_VERDICT, started
from tests.support.profile_helpers import slices
from tests.support.synthetic_launches import codes

TRACE = ("--passes=trace", "--iterations=3", "--warmup=0", "--threads=1", "--json")


def only_result(done):
    return json.loads(done.stdout)["results"][0]


def inner(result):
    return [child for call in result["profile"]["operators"] for child in call["children"]]


@pytest.fixture(scope="module")
def run(zoo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    flags = ("--passes=trace,counters", "--counters=task-clock", "--iterations=9", "--threads=2", "--out=run")
    with started(zoo("layered"), *flags, cwd=folder) as process:
        summary, errors = process.communicate()
    assert process.returncode == 0, errors
    (folder / "summary.txt").write_text(summary)
    return folder / "run"


@pytest.fixture
def result(run):
    document = json.loads((run / "result.json").read_bytes())
    check(document)
    return document["results"][0]


def test_each_products_module_and_flops_are_pytorchs(result, zoo):
    counted = json.loads(zoo("layered").with_name("flops.json").read_text())
    products = {row["module"]: row["flops"] for row in inner(result) if is_product(row["name"])}
    assert sum(products.values()) == counted.pop("")
    assert products.pop("") == 2 * 8 * 64 * 64 * 8
    assert products == {
        name: flops
        for name, flops in counted.items()
        if not name.startswith("blocks") or name.count(".") == 2
    }


def test_an_operator_has_its_shapes_origin_and_counts(result):
    [row] = [row for row in inner(result) if row["module"] == "blocks.1.conv1"]
    assert [one["shape"] for one in row["inputs"] + row["outputs"]] == [
        [1, 32, 32, 16],
        [32, 3, 3, 16],
        [32],
        [1, 32, 32, 32],
    ]
    assert row["bytes"] == 4 * (32 * 32 * 48 + 32 * 9 * 16 + 32) and row["inputs"][0]["dtype"] == "float32"
    assert row["torch_ops"] == ["conv2d"] and "layer_models.py:" in row["source"]
    counts = [one["counters"]["task-clock"] for one in inner(result)]
    assert any(counts) and 0 not in counts and row["speedup"] > 0
    assert inner(result)[0]["type"].startswith("Transpose") and inner(result)[0]["module"] is None


def test_the_modules_add_up_and_repeats_are_folded(result, run):
    modules = {row["module"]: row for row in result["profile"]["by_module"]}
    assert modules[""]["total_ms"] == pytest.approx(sum(row["self_ms"] for row in modules.values()))
    assert modules["blocks"]["flops"] == 3 * modules["blocks.0"]["flops"]
    additions = [row["self_ms"] for row in inner(result) if row["module"] == "blocks.0"]
    assert additions == [modules["blocks.0"]["self_ms"]] and modules["blocks"]["self_ms"] == 0
    summary = (run.parent / "summary.txt").read_text()
    assert (
        "Top modules" in summary
        and "blocks.0" not in summary.partition("Top modules")[2].partition("This")[0]
    )


def test_the_heaviest_parts_are_opened_without_counting_any_time_twice():
    times = {"": (1, 100), "layer": (0, 90), "head": (9, 9), "layer.0": (2, 40), "layer.1": (3, 50)}
    times |= {"layer.0.attention": (0, 38), "layer.0.attention.q": (38, 38), "layer.1.mlp": (47, 47)}
    rows = [{"module": name, "self_ms": own, "total_ms": total} for name, (own, total) in times.items()]
    found = {group["module"]: group["ms"] for group in top_modules(rows, 100)}
    assert found == {"layer.*.mlp": 47, "layer.*.attention": 38, "head": 9, "layer.*": 5, "": 1}


def test_the_trace_has_them_in_their_true_places(result, run):
    found = slices(run / result["artifacts"]["trace"])
    own = sorted((one for one in found if one["cat"] == "delegate_operator"), key=lambda one: one["ts"])
    rows = result["profile"]["operators"][0]["children"]
    first = own[: len(rows)]
    call = min((one for one in found if one["cat"] == "delegate"), key=lambda one: one["ts"])
    assert [one["name"] for one in first] == [row["name"] for row in rows]
    assert call["ts"] < first[0]["ts"] and first[1]["args"]["module"] == "stem"
    assert all(
        one["ts"] + one["dur"] == pytest.approx(other["ts"], abs=0.002) for one, other in pairwise(first)
    )
    assert any(round(one["dur"] * 1000) % 1000 for one in own)


def test_no_operator_beats_the_devices_best(result):
    line = result["profile"]["roofline"]
    assert line["gb_per_s"] > 0 and line["operators"]
    rows = {(row["name"], row["share"]): row for row in inner(result)}
    for point in line["operators"]:
        row = rows[point["name"], point["share"]]
        assert point["gflops_per_s"] == pytest.approx(row["flops"] / row["self_ms"] / 1e6)
        assert point["gflops_per_s"] <= line["gflops_per_s"]["float32"] and 0 < point["share_of_limit"] <= 1


def test_the_page_has_the_tree_and_the_roofline(run, chromium):
    with open_page(chromium) as page:
        page.goto((run / "report.html").as_uri())
        assert page.locator("svg.roofline circle").count() > 3
        page.evaluate("document.querySelectorAll('.tree details').forEach((part) => { part.open = true; })")
        assert page.locator(".tree [title='blocks.2.conv1']").inner_text() == "conv1"


@pytest.mark.parametrize("version", ["1.5.1", "1.6.0"])
def test_shapes_are_those_of_the_call_and_not_their_bounds(orchestrate, zoo, version):
    model = zoo("layered_dynamic")
    flags = (f"--inputs={model.with_name('three_rows.npz')}", f"--executorch={version}")
    result = only_result(orchestrate(model, *TRACE, *flags))
    assert [(row["module"], row["flops"]) for row in inner(result)] == [("0", 2304), ("1", 72), ("2", 576)]
    assert result["profile"]["roofline"] is None and "profile.roofline" in result["unmeasured"]


def test_a_decode_step_has_the_work_of_one_token(orchestrate, zoo):
    result = only_result(orchestrate(zoo("llm_executorch"), *TRACE, "--prompt-tokens=7"))
    decode, prefill = (
        [row["flops"] for row in inner(one) if is_product(row["name"])] for one in (result, result["prefill"])
    )
    assert prefill[0] == 7 * decode[0] > 0


def test_the_instructions_inside_a_call_add_up_to_it_on_the_phone(orchestrate, zoo, guest):
    flags = ("--passes=trace,counters", "--counters=instructions", "--device=phone", "--iterations=2")
    result = only_result(orchestrate(zoo("layered"), *TRACE, *flags, env=guest.env))
    call = result["profile"]["operators"][0]
    counts = [row["counters"]["instructions"] for row in call["children"]]
    assert min(counts) > 0 and sum(counts) == pytest.approx(call["counters"]["instructions"], rel=0.03)
    assert [row["module"] for row in call["children"][1:3]] == ["stem", "blocks.0.conv1"]


def test_quantized_layers_keep_their_modules(orchestrate, zoo):
    products = [
        row for row in inner(only_result(orchestrate(zoo("advised_int8"), *TRACE))) if is_product(row["name"])
    ]
    assert [(row["module"], row["inputs"][0]["dtype"]) for row in products] == [
        ("0", "qint8"),
        ("2", "qint8"),
    ]


def test_another_models_record_of_one_call_names_nothing(orchestrate, zoo, tmp_path):
    shutil.copy(zoo("layered_dynamic"), tmp_path / "model.pte")
    shutil.copy(zoo("advised_layout").with_suffix(".etrecord"), tmp_path / "model.etrecord")
    result = only_result(orchestrate("model.pte", *TRACE))
    assert "etrecord_unusable" in codes(result) and result["profile"]["by_module"] == []
    assert {row["module"] for row in inner(result)} == {None} and inner(result)[1]["flops"] > 0


def test_an_operator_whose_values_were_renumbered_gets_no_match(zoo, run):
    stored = read_xnnpack_graphs(zoo("layered"), "forward")[0]
    call, *_ = json.loads(next(run.glob("cases/*/raw/trace-000/result.json")).read_bytes())["xnnpack_calls"]
    operators = call["graph"]["operators"]
    assert lineage(stored, call["graph"]).keys() == {operator["name"] for operator in operators}
    operators[0]["outputs"], operators[1]["outputs"] = operators[1]["outputs"], operators[0]["outputs"]
    assert not {operators[0]["name"], operators[1]["name"]} & lineage(stored, call["graph"]).keys()


def test_without_the_hooks_executorch_reports_the_operators(run_job, zoo):
    ran = run_job(zoo("layered"), **{"pass": "trace"}, inner_operators=False, iterations=1).result
    assert "xnnpack_calls" not in ran and ran["events_per_inference"] > 15


def test_ab_says_what_differs_in_the_programs(orchestrate, zoo):
    flags = ("--passes=timing,trace", "--launches=2", "--iterations=6", "--threads=1", "--out=run")
    done = orchestrate("ab", zoo("layered"), zoo("layered_wider"), *flags, "--json", status=ANY_VERDICT)
    document = json.loads(done.stdout)
    check(document)
    latency = document["comparisons"][0]
    found = {row["module"]: row["difference"] for row in latency["programs"]["differences"]}
    assert list(found.items()) == [
        ("blocks.2.conv1", "32 -> 64 channels"),
        ("blocks.2.conv2", "32 -> 64 input channels"),
        ("blocks.2.depthwise", "32 -> 64 channels"),
    ]
    before, after = latency["programs"]["flops"]
    assert after - before == 2 * 32 * 32 * 32 * (9 * 16 + 9 + 16) and "modules" in latency
    assert document["results"][0]["profile"]["inferences"] == 4 * 6
    # Which sentence names a layer depends on whether its time was found to change.
    summary = " ".join(orchestrate("report", "run").stdout.split())
    assert "blocks.2.conv1" in summary and "32 -> 64 channels" in summary
    assert "The programs differ: 35.9 M -> 47.0 M FLOPs" in summary


def test_a_call_that_a_wait_hid_takes_its_usual_work():
    calls = Calls("Add", [0, 0, 800], [0, 0, 0], [True] * 3)
    estimate_in_place([calls], cores=2)
    assert calls.caller_ns == [800] * 3
