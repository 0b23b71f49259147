"""The command that adds an extra to this copy of ptebench, however it was installed."""

import json
import shlex
import sys
import tomllib
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

NAME = "ptebench"
CHECKOUT = Path(__file__).parents[2]


def install_command(extra: str) -> str:
    """Never asks an index for ptebench by name: it is on none, so the answer would be a stranger's."""
    pip = [sys.executable, "-m", "pip", "install"]
    try:
        installed = distribution(NAME)
    except PackageNotFoundError:
        return shlex.join([*pip, "--editable", f"{CHECKOUT}[{extra}]"])

    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        # Unforced, pipx passes over a package that is there, even one asked for with more extras.
        return shlex.join(["pipx", "inject", "--force", environment.name, *_requirements(installed, extra)])
    receipt = environment / "uv-receipt.toml"
    # `uv tool install` replaces the tool, so it has to name the earlier extras too.
    if receipt.exists() and (source := _source(installed, ",".join(sorted({extra, *_extras(receipt)})))):
        return shlex.join(["uv", "tool", "install", *source])
    return shlex.join([*pip, *(_source(installed, extra) or _requirements(installed, extra))])


def _source(installed: Distribution, extras: str) -> list[str] | None:
    """Where it came from, as an installer's arguments; None when that is unknown or gone."""
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return None
    address = origin["url"]
    if vcs := origin.get("vcs_info"):
        address = address.replace("file:///", "file://localhost/")  # older pips insist on a host
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    elif address.startswith("file:"):
        path = Path(unquote(urlsplit(address).path))
        editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
        return [*editable, f"{path}[{extras}]"] if path.exists() else None
    if subdirectory := origin.get("subdirectory"):
        address += f"#subdirectory={subdirectory}"
    return [f"{NAME}[{extras}] @ {address}"]


def _requirements(installed: Distribution, extra: str) -> list[str]:
    lines = (line.replace('"', "'").partition(";") for line in installed.requires or ())
    return [requirement.strip() for requirement, _, marker in lines if f"extra == '{extra}'" in marker]


def _extras(receipt: Path) -> list[str]:
    requirements = tomllib.loads(receipt.read_text())["tool"]["requirements"]
    return [extra for each in requirements if each["name"] == NAME for extra in each.get("extras", ())]
