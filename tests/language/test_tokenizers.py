"""A tokenizer of another format is refused by that format's name."""

import base64
import io
import shutil

import pytest

from device_agents.errors import UsageError
from orchestrator.formats.tokenizer import load_tokenizer

TIKTOKEN = b"".join(base64.b64encode(bytes([33 + rank])) + b" %d\n" % rank for rank in range(90))


def sentencepiece_model():
    import sentencepiece

    written, text = io.BytesIO(), iter(["once upon a time"] * 9)
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=text, model_writer=written, model_type="char")
    return written.getvalue()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (sentencepiece_model, "is a SentencePiece model"),
        (lambda: TIKTOKEN, "is a tiktoken file"),
        (lambda: TIKTOKEN.replace(b"\n", b"\r\n"), "is a tiktoken file"),
        (lambda: b'{"version": ', "Cannot read the tokenizer"),
    ],
)
def test_the_format_is_told_by_the_content(tmp_path, content, said):
    (tmp_path / "tokenizer.model").write_bytes(content())
    with pytest.raises(UsageError, match=said):
        load_tokenizer(tmp_path / "tokenizer.model")


def test_one_beside_the_model_is_named_too(orchestrate, zoo, tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(TIKTOKEN)
    model = shutil.copy(zoo("llm_static"), tmp_path)
    assert "tiktoken" in orchestrate(model, "--prompt=Once", status=2).stderr
