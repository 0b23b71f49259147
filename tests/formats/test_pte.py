import gzip
import io
import os
import pickle
import struct
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from device_agents.errors import UsageError
from orchestrator.formats.flatbuffer import Buffer, Damaged
from orchestrator.formats.operands import operands
from orchestrator.formats.pte import check_program, read_data_keys, read_program
from tests.support.profile_helpers import QUICK, corruptions, synthetic_etdump


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pte"


def archive(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as written:
        written.writestr(member, "")
    return content.getvalue()


def test_the_summary_names_methods_backends_and_operators(zoo):
    assert set(check_program(zoo("two_methods")).methods) == {"encode", "decode", "get_width"}
    summary = check_program(zoo("with_fallbacks"))
    assert summary.backends == ("XnnpackBackend",)
    assert summary.operators == ("aten::cumsum.out", "aten::native_layer_norm.out")
    assert summary.external_tensors == ()


def test_weights_are_counted_wherever_they_are_kept(zoo):
    weights = 4 * (32 * 64 + 64 + 64 * 8 + 8)
    assert read_program(zoo("mlp_portable")).constant_bytes == weights
    assert sum(read_program(zoo("mlp")).named_data.values()) == weights
    assert sum(read_data_keys(zoo("mlp_external").with_suffix(".ptd")).values()) == weights


@pytest.mark.parametrize("name", ["mlp_external", "delegated_external"])
def test_external_tensors_are_the_keys_of_the_ptd(zoo, path, name):
    (weights,) = zoo(name).parent.glob("*.ptd")
    assert list(check_program(zoo(name)).external_tensors) == sorted(read_data_keys(weights)) != []
    path.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(UsageError, match="cut off"):
        read_data_keys(path)
    with pytest.raises(UsageError, match=r"it is a weights file \(.ptd\)"):
        check_program(weights)


def test_the_part_before_the_segments_holds_the_graph(zoo, path):
    model = zoo("with_fallbacks")
    path.write_bytes(model.read_bytes()[: check_program(model).program_size])
    whole, head = (read_program(file).methods["forward"] for file in (model, path))
    assert [delegate.output_count for delegate in whole.delegates] == [1, 1]
    assert head == replace(whole, delegates=tuple(replace(d, output_count=None) for d in whole.delegates))
    assert list(operands(head)) == list(operands(whole))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>404</title>", "a web page"),
        (b'{"error": "not found"}', "JSON text"),
        (b"Entry not found", "plain text"),
        (archive("model/archive_format"), "torch.export archive"),
        (archive("model/data.pkl"), "PyTorch checkpoint"),
        (archive("ETRECORD_V0"), "an ETRecord"),
        (archive("model.pte"), "a zip archive"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        (pickle.dumps({}), "pickle"),
        (b"\x08\x08\x12\x07pytorch\x1a", "ONNX"),
        (b"\x1c\0\0\0TFL3\0\0", "TensorFlow Lite"),
        (b"\x1c\0\0\0BP08\0\0", "bundled program"),
        (b"\x1c\0\0\0ET11\0\0", "format ET11"),
        (b'\x40\0\0\0\0\0\0\0{"w":', "safetensors"),
        (synthetic_etdump(), "an ETDump"),
        (bytes(100), "zero bytes"),
        (b"\x01\x02\x1b[2J", r"starts with b'\x01\x02\x1b[2J'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named_for_what_it_is(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(UsageError) as raised:
        check_program(path)
    assert cause in str(raised.value) and raised.value.remedy


def test_what_is_no_file_is_refused_without_waiting(path):
    with pytest.raises(UsageError, match="No such file"):
        check_program(path)
    with pytest.raises(UsageError, match="is a folder"):
        check_program(path.parent)
    os.mkfifo(path)
    with pytest.raises(UsageError, match="is a pipe"):
        check_program(path)


@pytest.mark.parametrize("name", ["mlp", "mlp_portable", "non_finite", "mlp_external"])
def test_every_cut_is_noticed(zoo, path, name):
    content = zoo(name).read_bytes()
    end = len(content.rstrip(b"\0"))  # losing only padding loses nothing
    for size in {*range(8, 64), *range(64, end, 37), *range(end - 64, end)}:
        path.write_bytes(content[:size])
        with pytest.raises(UsageError, match="cut off"):
            check_program(path)


@pytest.mark.parametrize("name", ["with_fallbacks", "traced_loop"])
@QUICK
@given(data=st.data())
def test_a_corrupted_program_is_usable_or_refused(zoo, path, name, data):
    content, size = zoo(name).read_bytes(), check_program(zoo(name)).program_size
    path.write_bytes(data.draw(corruptions(content[:size])) + content[size:])
    try:
        check_program(path)
        for method in read_program(path).methods.values():
            for inputs, outputs in operands(method):
                assert all(method.tensor(index).nbytes >= 0 for index in inputs + outputs)
    except UsageError as error:
        assert str(path) in error.message and error.remedy


def test_reading_one_vector_over_and_over_is_stopped():
    items = 100_000
    table = Buffer(struct.pack("<I4HiII", 12, 6, 8, 4, 0, 8, 4, items) + bytes(4 * items)).root()
    assert len(table.integers(0, "i")) == items
    with pytest.raises(Damaged, match="over and over"):
        for _ in range(20):
            table.integers(0, "i")
