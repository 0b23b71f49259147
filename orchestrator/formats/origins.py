"""`NAME.origins.json`: the little of an ETRecord that names a model's operators."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.cache_use import mark_used
from device_agents.host.files import HostFile
from device_agents.ownership.cache import store, write_entry
from orchestrator.formats.etrecord import EXPORT_TOGETHER, MethodOrigins, find_etrecord, read_etrecord
from orchestrator.formats.program import Instruction

_FORMAT = 1
Origins = Mapping[str, MethodOrigins]  # by method


def origins_path(model: Path) -> Path:
    return model.with_suffix(".origins.json")


def encode_origins(origins: Origins, model_sha256: str) -> str:
    return json.dumps({"format": _FORMAT, "sha256": model_sha256, "methods": origins}) + "\n"


def load_origins(model: HostFile) -> Origins | None:
    """From the export's own file, or else from an ETRecord, which is parsed once. Raises `UsageError`."""
    if (own := _stored(origins_path(model.path), model)) is not None:
        return own
    if (etrecord := find_etrecord(model.path)) is None:
        return None
    status = etrecord.stat()
    stamp = f"{etrecord.absolute()} {status.st_size} {status.st_ctime_ns}".encode(errors="replace")
    cached = store() / "origins" / f"{hashlib.sha256(stamp).hexdigest()[:24]}.json"
    if (origins := _stored(cached, model)) is None:
        origins = read_etrecord(etrecord)
        _check_weights(etrecord, model.path)
        with suppress(OSError):
            write_entry("origins", cached.name, encode_origins(origins, model.sha256))
    mark_used(cached)
    return origins


def origins_of(origins: Origins, method: str, instructions: Sequence[Instruction]) -> MethodOrigins:
    """An ETRecord holds no hash of its program. It has a list for a delegate, a number for a kernel."""
    if (found := origins.get(method)) is None:
        raise UsageError(f"The ETRecord has no method {method!r}", EXPORT_TOGETHER)
    recorded = {
        index: "delegate" if isinstance(h, list) else "kernel" for index, h in found["handles"].items()
    }
    actual = {str(index): instruction.kind for index, instruction in enumerate(instructions)}
    delegates = {index for index, kind in actual.items() if kind == "delegate"}
    if not (recorded.items() <= actual.items() and delegates <= recorded.keys()):
        raise of_another_export()
    return {**found, "handles": found["handles"] | _fused_embedding(found, instructions)}


def _fused_embedding(found: MethodOrigins, instructions: Sequence[Instruction]) -> dict[str, int]:
    """A quantized embedding's kernel loses its handle. Among several, which is which would be a guess."""
    used = {str(one) for h in found["handles"].values() for one in (h if isinstance(h, list) else [h])}
    tables = {handle for handle, node in found["nodes"].items() if "aten::embedding" in node["operators"]}
    kernels = {str(at) for at, one in enumerate(instructions) if "::embedding_" in one.name}
    nameless, lost = kernels - found["handles"].keys(), tables - used
    return {nameless.pop(): int(lost.pop())} if len(nameless) == len(lost) == 1 else {}


def _check_weights(etrecord: Path, model: Path) -> None:
    import zipfile

    from orchestrator.formats.recorded_weights import holds_weights_of

    try:
        is_its_own = holds_weights_of(etrecord, model)
    except (zipfile.BadZipFile, ValueError, OSError) as error:
        raise UsageError(f"{etrecord} is not a readable ETRecord ({error})", EXPORT_TOGETHER) from error
    if not is_its_own:
        raise UsageError("The ETRecord has other weights, so it describes another export", EXPORT_TOGETHER)


def of_another_export() -> UsageError:
    return UsageError("The ETRecord describes another export than this model", EXPORT_TOGETHER)


def _stored(path: Path, model: HostFile) -> Origins | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        if (stored["format"], stored["sha256"]) == (_FORMAT, model.sha256):
            methods: Origins = stored["methods"]
            return methods
    return None
