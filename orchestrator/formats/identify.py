"""Says what a file is, when it is not what the user took it for."""

from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.formats.flatbuffer import Bytes

_EXPORT = "Export the model to a .pte, with `orchestrate export` or ExecuTorch's `to_executorch()`."
_BY_IDENTIFIER = {
    b"ET": ("an ExecuTorch program (.pte)", "Benchmark it with `orchestrate FILE`."),
    b"FT01": ("a weights file (.ptd)", "Name the .pte that it belongs to, and leave this file beside that."),
    b"BP": ("a bundled program (.bpte)", "Name the plain .pte that it was made from."),
    b"TFL3": ("a TensorFlow Lite model", _EXPORT),
}
_BY_PREFIX = {
    b"version https://git-lfs": ("a Git LFS pointer", "Fetch the real file with `git lfs pull`."),
    b"/annex/objects/": ("a git-annex pointer", "Fetch the real file with `git annex get`."),
    b"\x1f\x8b": ("compressed with gzip", "Unpack it first."),
    b"\x28\xb5\x2f\xfd": ("compressed with zstd", "Unpack it first."),
    b"\xfd7zXZ\x00": ("compressed with xz", "Unpack it first."),
    b"GGUF": ("a GGUF model", _EXPORT),
    b"\x7fELF": ("an executable or a library", ""),
}


def wrong_kind(path: Path, data: Bytes, expected: str, remedy: str) -> UsageError:
    """The error for a file that is not `expected`. `remedy` serves where no better one is known."""
    found = _identify(bytes(data[:4096]), path.suffix.lower())
    if found is None:
        return UsageError(f"{path} is not {expected}: it starts with {bytes(data[:12])!r}", remedy)
    return UsageError(f"{path} is not {expected}: it is {found[0]}", found[1] or remedy)


def _identify(head: bytes, suffix: str) -> tuple[str, str] | None:
    if not head:
        return "empty", "Check that the export or the download that wrote it has finished."
    for prefix, found in _BY_PREFIX.items():
        if head.startswith(prefix):
            return found
    if head.startswith(b"PK\x03\x04"):
        return _identify_zip(head, suffix)
    if _is_text(head):
        return _identify_text(head.lstrip().lower())
    for identifier, found in _BY_IDENTIFIER.items():
        if head[4:8].startswith(identifier) and head[4 + len(identifier) : 8].strip(b"0123456789") == b"":
            return found
    if b"ED00" in (head[4:8], head[8:12]):
        return "an ETDump", "Convert it to a trace with `orchestrate trace FILE -o TRACE.json`."
    if head[8:10] == b'{"':
        return "a safetensors file, which holds only weights", _EXPORT
    if head[:1] == b"\x80" and b"\x02" <= head[1:2] <= b"\x05":
        return "a Python pickle, such as a PyTorch checkpoint", _EXPORT
    # ONNX has no signature, but starts with two protobuf fields: its IR version and its producer.
    if suffix == ".onnx" or (head[:1] == b"\x08" and head[2:3] == b"\x12"):
        return "an ONNX model", _EXPORT
    if not head.strip(b"\0"):
        return "blank (zero bytes)", "Copy or download it again."
    return None


def _identify_zip(head: bytes, suffix: str) -> tuple[str, str]:
    if b"ETRECORD" in head:
        return "an ETRecord", "Name the file that it describes, and leave the ETRecord beside the .pte."
    if suffix == ".pt2" or b"/data/weights" in head or b"/archive_format" in head:
        return "a torch.export archive (.pt2)", "Lower it with `orchestrate export FILE.pt2 -o MODEL.pte`."
    if b"data.pkl" in head:
        return "a PyTorch checkpoint or TorchScript archive", _EXPORT
    return "a zip archive", "Unpack it or, if torch.export wrote it, lower it with `orchestrate export`."


def _is_text(head: bytes) -> bool:
    return all(byte >= 32 or byte in b"\t\n\r" for byte in head)


def _identify_text(head: bytes) -> tuple[str, str]:
    if head.startswith((b"<!doctype html", b"<html", b"<?xml")):
        return "a web page (HTML or XML)", "A download saved an error or login page: fetch the raw file."
    if head.startswith((b"{", b"[")):
        return "JSON text", ""
    return "plain text", ""
