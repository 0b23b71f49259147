"""One export for the lengths of a text encoder's sweep."""

from dataclasses import replace

import pytest

from orchestrator.plan.request import Request
from tests.support.command import QUICK
from tests.support.export_fixtures import checkpoints, metadata
from tests.support.generating import results

SHAPES = ("1x4", "1x16", "1x9")


def requests(target, **settings):
    workloads = Request([str(target)], {"shape": SHAPES, **settings}).asked.workloads
    return list(dict.fromkeys(one.supply.identity for one in workloads))


def test_only_a_plain_encoders_lengths_share_an_export(zoo, tmp_path):
    bert, t5 = f"hf:{zoo('hub_folders').with_name('text')}", f"hf:{zoo('hub_kinds').with_name('t5')}"
    (tmp_path / "suite.yaml").write_text(f"models: ['{bert}']")
    for target in (bert, tmp_path / "suite.yaml"):
        assert [one.lengths for one in requests(target, precisions=("fp32", "int8"))] == [(4, 9, 16)] * 2
    for each in (requests(t5), requests(bert, backends=("portable",)), requests(bert, samples="texts.txt")):
        assert tuple(one.shape for one in each) == SHAPES
    assert [one.shape for one in requests(bert, shape=("1x4", "2x8"))] == ["1x4", "2x8"]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_each_length_is_checked_and_the_delegate_takes_as_much(exports_of, orchestrate, precision):
    exports = exports_of(checkpoints("hub_folders", "text"))
    work = exports.of(replace(exports.request(f"hf:text xnnpack {precision}"), lengths=(4, 9, 16)))
    shared, fixed = metadata(work), metadata(exports[f"hf:text xnnpack {precision} 1x16"])
    found = results(orchestrate(work / "model.pte", f"--shape={','.join(SHAPES)}", *QUICK, "--json"))
    assert [(one["inputs"][0]["shape"][1], one["correctness"]["status"]) for one in found] == [
        (length, "passed") for length in (4, 16, 9)
    ]
    assert shared["delegate_calls"] <= fixed["delegate_calls"], shared["undelegated"]
