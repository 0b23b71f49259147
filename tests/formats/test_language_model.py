"""What a .pte tells of a language model."""

from dataclasses import replace

import pytest

from orchestrator.formats.language_model import TokenMethod, Undrivable, recognise
from orchestrator.formats.pte import read_program

TOY_CACHE = 48 * 32 * 4


@pytest.fixture
def program(zoo):
    return lambda name: read_program(zoo(name))


def without(program, *names):
    return replace(program, methods={name: m for name, m in program.methods.items() if name not in names})


@pytest.mark.parametrize(
    ("name", "convention", "prefill", "context", "cache"),
    [
        ("llm_executorch", "executorch", ("forward", 8, True), 48, 2 * TOY_CACHE),
        ("llm_optimum", "optimum", ("forward", 8, True), 48, 2 * TOY_CACHE + 8),  # and its length
        ("llm_static", "executorch", ("forward", 1, False), 48, TOY_CACHE),
        ("llm_no_cache", "no_cache", ("forward", 47, True), 47, 0),
        ("llm_two_methods", "executorch", ("prefill", 8, False), 48, TOY_CACHE),
        ("llm_unplanned_cache", "executorch", ("prefill", 8, False), 48, TOY_CACHE),
    ],
)
def test_conventions_and_sizes(program, name, convention, prefill, context, cache):
    found = recognise(program(name))
    assert (found.convention, found.prefill, found.vocabulary) == (convention, TokenMethod(*prefill), 96)
    assert (found.context_tokens, found.kv_cache_bytes) == (context, cache)


def test_a_decode_step_reads_neither_whole_tables_nor_the_empty_cache(program):
    found = recognise(program("llm_static"), external_bytes=1000)
    tables, head, mask = (96 + 48) * 32 * 4, 96 * 32 * 4, 48 * 48 * 4
    assert found.weight_bytes == pytest.approx(tables + head + mask + 1000, abs=64)
    assert found.decode_bytes(24) == found.weight_bytes - tables + TOY_CACHE // 2


@pytest.mark.parametrize(
    ("name", "lacking", "reason"),
    [
        ("llm_with_images", (), "more than tokens and a position: float32[1, 3, 4, 4]"),
        ("llm_separate_caches", (), "share_mutable_buffers=True"),
        ("llm_with_images", ("forward",), "none of its methods takes tokens"),
        ("llm_static", ("get_max_context_len", "get_max_seq_len", "use_kv_cache"), "its context's length"),
    ],
)
def test_one_that_cannot_be_driven_says_why(program, name, lacking, reason):
    found = recognise(without(program(name), *lacking))
    assert isinstance(found, Undrivable) and reason in found.reason


@pytest.mark.parametrize("name", ["mlp", "two_row_table", "zeros_and_ones", "filling_cache", "with_getters"])
def test_other_models_are_not_taken_for_one(program, name):
    assert recognise(program(name)) is None


def test_an_encoder_with_a_sequence_length_is_not_one(program):
    assert recognise(without(program("llm_no_cache"), "use_kv_cache")) is None
