"""Reads from an ETRecord where each node of the exported graph came from.

An ETRecord is a zip archive. Only its JSON is read, so this needs no torch and unpickles nothing.
"""

import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from device_agents.errors import UsageError

if TYPE_CHECKING:
    from zipfile import ZipFile

_GRAPH = "edge_dialect_exported_program"
_DELEGATE_CALL = "executorch_call_delegate"
_LARGEST_MEMBER_BYTES = 1 << 30
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_TORCH_ITSELF = re.compile(r"[/\\](torch|torchao|executorch)[/\\](nn|_\w+|ao|fx|utils|export|exir)[/\\]|^<")
EXPORT_TOGETHER = "Export the model and its ETRecord together."


class Origin(TypedDict):
    """Of the nodes that share a debug handle, as the parts of a decomposed operator do."""

    module: str | None  # such as "layers.0.self_attn"; empty for the model itself
    source: str | None  # "path:line"
    torch_op: str | None  # what the model's code called, such as "scaled_dot_product_attention"
    operators: list[str]  # such as "aten::bmm"
    refusals: NotRequired[dict[str, str]]  # by operator, why the partitioner left it


class MethodOrigins(TypedDict):
    handles: dict[str, int | list[int]]  # by instruction: a kernel's handle, or all those of a delegate
    nodes: dict[str, Origin]  # by handle
    inner: NotRequired[dict[str, dict[str, Any]]]  # by instruction, the nodes that its backend compiled


def how_to_get_names(stem: str) -> str:
    return f'Lower with generate_etrecord=True, and call get_etrecord().save("{stem}.etrecord").'


def find_etrecord(model: Path) -> Path | None:
    """The model's own, or else one under the name that ExecuTorch's examples use."""
    endings = (".etrecord", ".etrecord.bin", "_etrecord.bin", ".pte.etrecord")
    names = (*(model.stem + ending for ending in endings), "etrecord.bin")
    return next((path for name in names if (path := model.with_name(name)).is_file()), None)


def read_etrecord(path: Path) -> dict[str, MethodOrigins]:
    """By method. Raises `UsageError`."""
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            return {
                method: method_origins(handles, _graph(archive, method))
                for method, handles in _member(archive, "debug_handle_map").items()
                if handles
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise UsageError(f"{path} is not a readable ETRecord ({error})", EXPORT_TOGETHER) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path} lacks the parts of an ETRecord ({error})", how_to_get_names(path.stem)
        ) from error


def method_origins(handles: Any, graph: Any) -> MethodOrigins:
    """From a method's debug handles by instruction, and its edge program's JSON."""
    return {"handles": {str(index): one for index, one in dict(handles).items()}, "nodes": _origins(graph)}


def operator_name(target: str) -> str:
    """`aten::add` for the graph's `...ops.aten.add.Tensor`, and for the program's `aten::add.out`."""
    if "::" in target:
        return target.partition(".")[0]
    return "::".join(target.rpartition("ops.")[2].split(".")[:2])


def _member(archive: "ZipFile", name: str) -> Any:
    if archive.getinfo(name).file_size > _LARGEST_MEMBER_BYTES:
        raise ValueError(f"{name} is too large")
    return json.loads(archive.read(name))


def _graph(archive: "ZipFile", method: str) -> Any:
    """A record of one method files it as `forward`, whatever its name, or in older versions as nothing."""
    names = (f"{_GRAPH}/{method}", _GRAPH)
    filed = next((name for name in names if name in archive.namelist()), f"{_GRAPH}/forward")
    graph = _member(archive, filed)
    if any(
        str(node.get("target")).endswith(_DELEGATE_CALL) for node in graph["graph_module"]["graph"]["nodes"]
    ):
        raise UsageError(
            "The ETRecord was made after lowering, when the delegated layers had lost their names",
            how_to_get_names(Path(archive.filename or "NAME").stem),
        )
    return graph


def _origins(graph: Any) -> dict[str, Origin]:
    origins: dict[str, Origin] = {}
    # A quantize node borrows its producer's handle, and may name its consumer's module.
    for node in sorted(_nodes(graph), key=lambda node: "quantize" in str(node.get("target"))):
        metadata = node["metadata"]
        origin = origins.setdefault(str(metadata["debug_handle"]), origin_of(metadata))
        if (name := operator_name(str(node.get("target")))) not in origin["operators"]:
            origin["operators"].append(name)
    return origins


def _nodes(part: Any) -> Iterator[dict[str, Any]]:
    """Also those of the graphs that control flow holds in its arguments."""
    if isinstance(part, dict):
        metadata = part.get("metadata")
        if isinstance(metadata, dict) and str(metadata.get("debug_handle")).isdigit():
            yield part
    if isinstance(part, dict | list):
        for child in part.values() if isinstance(part, dict) else part:
            yield from _nodes(child)


def origin_of(metadata: dict[str, str]) -> Origin:
    # The stack is "key,path,class" for each module from the outermost, joined by semicolons.
    innermost = metadata.get("nn_module_stack", "").rpartition(";")[2].split(",")
    frames = _FRAME.findall(metadata.get("stack_trace", ""))
    # The line that calls nn.Linear says more than the line inside it.
    own_frames = [frame for frame in frames if not _TORCH_ITSELF.search(frame[0])] or frames
    # Such as "conv2d_1;builtin_function_or_method.conv2d", or "...;OpOverload.conv2d.default".
    called = metadata.get("torch_fn", "").rpartition(";")[2].split(".")
    return {
        "module": innermost[1] if len(innermost) >= 3 else None,
        "source": ":".join(own_frames[-1]) if own_frames else None,
        "torch_op": called[1] if len(called) > 1 else None,
        "operators": [],
    }
