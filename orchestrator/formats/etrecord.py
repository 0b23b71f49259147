"""Finds the module and the source line of each instruction in an ETRecord.

An ETRecord is a zip archive. Only its JSON is read, so this needs no torch and unpickles nothing.
"""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from device_agents.errors import UsageError
from orchestrator.formats.program import Instruction

_GRAPH = "edge_dialect_exported_program"
_LARGEST_MEMBER_BYTES = 1 << 30
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_TORCH_ITSELF = re.compile(r"[/\\](torch|torchao|executorch)[/\\](nn|_\w+|ao|fx|utils|export|exir)[/\\]|^<")
_EXPORT_AGAIN = "Export the model and its ETRecord together."


@dataclass(frozen=True)
class Origin:
    """Where one node of the exported graph came from."""

    module: str | None  # such as "layers.0.self_attn"; empty for the model itself
    source: str | None  # "path:line"


def find_etrecord(model: Path) -> Path | None:
    """The model's own, or else one under the name that ExecuTorch's examples use."""
    endings = (".etrecord", ".etrecord.bin", "_etrecord.bin", ".pte.etrecord")
    names = (*(model.stem + ending for ending in endings), "etrecord.bin")
    return next((path for name in names if (path := model.with_name(name)).is_file()), None)


def read_origins(path: Path, method: str, instructions: Sequence[Instruction]) -> dict[int, list[Origin]]:
    """By instruction. Raises `UsageError` unless this is an ETRecord of these instructions."""
    try:
        with zipfile.ZipFile(path) as archive:
            handles = _member(archive, "debug_handle_map").get(method)
            if handles is None:
                raise UsageError(f"{path} has no method {method!r}", _EXPORT_AGAIN)
            per_method = f"{_GRAPH}/{method}"
            graph = _member(archive, per_method if per_method in archive.namelist() else _only_graph(archive))
        if not _describes(handles, instructions):
            raise UsageError(f"{path} describes another export than this model", _EXPORT_AGAIN)
        origins = {int(node["debug_handle"]): _origin(node) for node in _node_metadata(graph)}
        return {
            int(index): [origins[h] for h in (found if isinstance(found, list) else [found]) if h in origins]
            for index, found in handles.items()
        }
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise UsageError(f"{path} is not a readable ETRecord ({error})", _EXPORT_AGAIN) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} lacks the parts of an ETRecord ({error})", _EXPORT_AGAIN) from error


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > _LARGEST_MEMBER_BYTES:
        raise ValueError(f"{name} is too large")
    return json.loads(archive.read(name))


def _only_graph(archive: zipfile.ZipFile) -> str:
    """A record of one method files it as `forward`, whatever its name, or in older versions as nothing."""
    return _GRAPH if _GRAPH in archive.namelist() else f"{_GRAPH}/forward"


def _describes(handles: dict[str, Any], instructions: Sequence[Instruction]) -> bool:
    """A record holds no hash of its program. It has a list for each delegate, and a number for a kernel."""
    recorded = {int(index): "delegate" if isinstance(h, list) else "kernel" for index, h in handles.items()}
    actual = {index: instruction.kind for index, instruction in enumerate(instructions)}
    delegates = {index for index, kind in actual.items() if kind == "delegate"}
    return recorded.items() <= actual.items() and delegates <= recorded.keys()


def _node_metadata(part: Any) -> Iterator[dict[str, str]]:
    """Also that of the graphs that control flow holds in its arguments."""
    if isinstance(part, dict):
        metadata = part.get("metadata")
        if isinstance(metadata, dict) and str(metadata.get("debug_handle")).isdigit():
            yield metadata
    if isinstance(part, dict | list):
        for child in part.values() if isinstance(part, dict) else part:
            yield from _node_metadata(child)


def _origin(metadata: dict[str, str]) -> Origin:
    # The stack is "key,path,class" for each module from the outermost, joined by semicolons.
    innermost = metadata.get("nn_module_stack", "").rpartition(";")[2].split(",")
    frames = _FRAME.findall(metadata.get("stack_trace", ""))
    # The line that calls nn.Linear says more than the line inside it.
    own_frames = [frame for frame in frames if not _TORCH_ITSELF.search(frame[0])] or frames
    return Origin(
        module=innermost[1] if len(innermost) >= 3 else None,
        source=":".join(own_frames[-1]) if own_frames else None,
    )
