"""A bundle serves only the release that built it, since the job and result files change with the runner."""

import json
import shlex
from contextlib import suppress
from pathlib import Path

from device_agents.build.sources import build_key
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.on_demand import LISTING

SIGNING = "signing.json"
_FORMAT = 2  # all that ptebench 0.2 and earlier look at, to refuse a later bundle


def stamp() -> Json:
    """Two releases may share a version number, so the sources tell them apart."""
    return {"format": _FORMAT, "sources": build_key()}


def read_manifest(root: Path) -> Json | None:
    """That of a bundle of any release."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest: Json = json.loads((root / MANIFEST).read_bytes())
        is_described = all(isinstance(manifest[key], str) for key in ("flavour", "arch", "executorch"))
        if is_described and isinstance(manifest["files"], dict):
            return manifest
    return None


def load_given(path: str) -> RunnerBundle:
    """A bundle that the user names."""
    root = Path(path).expanduser().absolute()
    manifest = read_manifest(root)
    if manifest and any(manifest.get(key) != value for key, value in stamp().items()):
        raise UsageError(
            f"The runner bundle {root} was built by another release of ptebench", _rebuilding(root, manifest)
        )
    return RunnerBundle.load(root)


def _rebuilding(root: Path, manifest: Json) -> str:
    flavour: str = manifest["flavour"]
    target = {"android-ndk": "android", "ios-simulator": "ios"}.get(flavour, flavour)
    words = ["orchestrate", "runner", "build", "--target", target]
    if target in ("portable", "android"):
        words += ["--arch", manifest["arch"]]
    if target == "ios":
        words += ["--simulator"] if flavour == "ios-simulator" else _signing(root)
    words += ["--executorch", manifest["executorch"], "-o", str(root)]
    advice = "Build it again"
    if target == "android" or (target == "ios" and manifest.get("tracer")):
        words += ["--executorch-prefix", "DIR"]
        advice += ", with your ExecuTorch install as DIR"
    elif target != "ios" and LISTING not in manifest["files"]:
        advice += ", with --executorch-prefix too if it had your own ExecuTorch"
    return f"{advice}:\n{shlex.join(words)}"


def _signing(root: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        signing = json.loads((root / SIGNING).read_bytes())
        return ["--team-id", str(signing["team_id"]), "--bundle-id", str(signing["bundle_id"])]
    return []
