"""How changed layers are told, from synthetic comparisons."""

from orchestrator.report.layers import changes

SWAP = "F32 GEMM -> QC8W GEMM"


def comparison(timed, differences, omitted=0):
    return {
        "modules": [
            {"module": module, "difference": differences.get(module), "change_ms": -2.0, "ci95": [-3.0, -1.0]}
            for module in timed
        ],
        "programs": {
            "flops": None,
            "delegate_calls": [1, 1],
            "kernel_calls": [0, 0],
            "differences": [{"module": module, "difference": text} for module, text in differences.items()],
            "omitted": omitted,
        },
    }


def test_a_difference_that_many_layers_share_is_spelled_out_once():
    timed, programs = changes(comparison("ab", dict.fromkeys("abcde", SWAP)))
    change = "-2.00 ms (-3.00 ms to -1.00 ms)"
    assert timed == f"Layers that changed: a, {SWAP}, {change}; b, likewise, {change}."
    assert programs == f"The programs differ: c and 2 other layers, {SWAP}."


def test_layers_whose_programs_are_the_same_have_no_likeness_to_tell():
    [timed] = changes(comparison("ab", {}))
    assert "likewise" not in timed


def test_every_layer_that_differs_is_named_or_counted():
    differences = dict(zip("abcde", ["added", "removed", "adds relu", SWAP, SWAP], strict=True))
    assert list(changes(comparison("", differences, omitted=4))) == [
        "The programs differ: a, added; b, removed; c, adds relu; and 6 more layers."
    ]
