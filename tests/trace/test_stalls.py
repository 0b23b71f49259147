"""A stall moves neither the operator table nor the layer that `ab` names. The traces are synthetic."""

import random

import pytest

from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.recording import Recording
from orchestrator.analysis.trace.table import operator_table
from orchestrator.analysis.trace.tally import Tally
from orchestrator.analysis.verdicts.layers import _changes, _times
from orchestrator.formats.etdump import read_etdump
from tests.support.profile_helpers import Event, synthetic_etdump

FACTS = Facts({"inner": {}}, {}, {(0, "Conv #1"): {"module": "conv"}, (0, "Add #1"): {"module": "add"}})
STALL_NS = 900_000


def tally(path, inferences):
    """Each inference is the nanoseconds of a convolution and of an addition, in one delegate call."""
    blocks, start = [], 1000
    for conv, add in inferences:
        end = start + conv + add
        events = [
            Event("Conv #1", start, start + conv, 0, True),
            Event("Add #1", start + conv, end, 0, True),
            Event("DELEGATE_CALL", start - 10, end, 0),
            Event("Method::execute", start - 20, end),
        ]
        blocks.append(("Execute", events))
        start = end + 1000
    path.write_bytes(synthetic_etdump(*blocks))
    return Tally([Recording(read_etdump(path), None)])


def test_the_table_ignores_stalls_in_most_inferences(tmp_path):
    stalled = [(5000 + STALL_NS, 200), (5000, 200 + STALL_NS)] * 2
    profile = operator_table(tally(tmp_path / "etdump", [*stalled, (5000, 200)]), FACTS)
    assert [row["self_ms"] for row in profile["operators"][0]["children"]] == [0.005, 0.0002]
    assert profile["inference_ms"] == pytest.approx(0.00522)


def test_an_unchanged_layer_is_not_blamed_for_its_stalls(tmp_path):
    chance = random.Random(0)

    def launch(conv, stalls):
        noisy = [(conv + chance.randrange(300), 2000 + chance.randrange(300)) for _ in range(9)]
        inferences = [(one, add + STALL_NS * (index < stalls)) for index, (one, add) in enumerate(noisy)]
        return _times(tally(tmp_path / "etdump", inferences), FACTS)[0]

    [(module, change, (low, high))] = _changes(
        [launch(40_000, 0) for _ in range(8)], [launch(50_000, index % 2 * 2) for index in range(8)]
    )
    assert module == "conv" and 0 < low < 0.01 < high and change == pytest.approx(0.01, rel=0.02)
