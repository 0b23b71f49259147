"""Peak RSS must not depend on how the files were written, which decides the page cache's pieces."""

import json
import os
import shutil

import pytest

from orchestrator.demo import DEMO_MODEL

MIB = 1 << 20


def write_in_pieces(source, target, piece):
    """A file system with large folios caches each write as one piece, of up to 2 MiB."""
    with open(source, "rb", buffering=0) as old, open(target, "wb", buffering=0) as new:
        shutil.copyfileobj(old, new, piece)
    shutil.copymode(source, target)


@pytest.fixture
def peaks(orchestrate, tmp_path):
    def measure(model, *flags):
        out = tmp_path / f"run{len(os.listdir(tmp_path))}"
        quick = ("--passes", "timing,memory", "--launches", 1, "--iterations", 2, "--warmup", 0)
        result = json.loads(orchestrate(model, *quick, *flags, "--json", "--out", out).stdout)["results"][0]
        assert result["rss_counts_code"] is False
        return [result["timing_peak_rss_bytes"]["median"], result["memory"]["peak_rss_bytes"]]

    return measure


def test_identical_bundles_agree_and_so_do_the_passes(host_bundle, peaks, tmp_path):
    found = []
    for piece in (4096, 64 * MIB):
        bundle = shutil.copytree(
            host_bundle.root,
            tmp_path / f"bundle{piece}",
            copy_function=lambda *paths, piece=piece: write_in_pieces(*paths, piece),
        )
        found += peaks(DEMO_MODEL, "--runner", bundle)
    assert max(found) - min(found) < MIB
    assert min(found) > DEMO_MODEL.stat().st_size


def test_identical_mapped_models_agree(zoo, peaks, tmp_path):
    found = []
    for piece in (4096, 64 * MIB):
        write_in_pieces(zoo("lone_table"), model := tmp_path / f"model{piece}.pte", piece)
        inputs = zoo("lone_table").with_name("rows.npy")
        found += peaks(model, "--load-mode", "mmap", "--inputs", inputs)
    assert max(found) - min(found) < MIB
