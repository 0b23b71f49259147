"""Under what a result was measured, and when two results may therefore be judged together."""

from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator.catalogue.figures import lookup, xnnpack_timing
from orchestrator.catalogue.metrics import ENERGY, FIRST_TOKEN, INSTRUCTIONS, Metric
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.conditions import Conditions
from orchestrator.catalogue.settings import APP_SETTINGS
from orchestrator.catalogue.warnings import Doubt, entry_of

# By name, the dotted path in a result.
_CHOSEN = {
    "device": "device",
    "threads": "threads",
    "cpus": "settings.cpus",
    "inputs": "hashes.inputs",
    "prompt_tokens": "generation.prompt_tokens",
    "depth": "generation.depth",
    **{name: f"runner.{name}" for name in ("executorch", "flavour", "tracer")},
    **{name: f"settings.{name}" for name in ("iterations", "warmup", "stable_clocks", "duration", "rate")},
}
# Not `identity`, which changes with every boot. `name` is the inventory's entry that answered to a tag.
DEVICE_FACTS = ("name", "model", "soc", "arch", "simulated")
_EVERY_FIGURE = (Doubt.TIMES, Doubt.MEMORY)
# How ptebench measured, and the figures that it moves.
_METHODS = {
    "default_threads": _EVERY_FIGURE,
    "default_load_mode": _EVERY_FIGURE,
    "default_weight_cache": _EVERY_FIGURE,
    "default_pool_spin": (Doubt.TIMES,),
    "xnnpack_timing": (Doubt.TIMES,),
}


def conditions_of(result: Result) -> Conditions:
    """From keys that every release stored, so that it serves for any stored result."""
    in_effect, asked = _app_options(result)
    chose_threads = asked & {"like", "threads", "cpus"}
    hashes = result["hashes"].items()
    return {
        "chosen": {
            "model": [digest for role, digest in hashes if role.partition(".")[0] in ("model", "data")],
            "shapes": [value["shape"] for value in result.get("inputs", ()) if value["shape"] is not None],
            **{name: lookup(result, path) for name, path in _CHOSEN.items()},
            **in_effect,
        },
        "found": {
            **{name: lookup(result, f"device_info.{name}") for name in DEVICE_FACTS},
            "default_threads": None if chose_threads else result["threads"],
            **{f"default_{name}": None if asked & {"like", name} else in_effect[name] for name in in_effect},
            "xnnpack_timing": xnnpack_timing(result),
            "meter": lookup(result, "energy.source"),
            "code_in_rss": _code_in_rss(result),
            "encoder_in_first_token": _encoder_in_first_token(result),
        },
        "doubts": sorted({one["code"] for one in result["warnings"] if entry_of(one["code"]).doubt}),
    }


def _app_options(result: Result) -> tuple[dict[str, Any], set[str]]:
    """Those in effect, as far as they can move a figure, and the names of the settings that the user gave."""
    asked = {name for name, value in (result.get("settings") or {}).items() if value}
    options = {name: lookup(result, f"app.{name}") for name in APP_SETTINGS}
    if "app" not in result:  # its release had one set of defaults, and stored "read" whether given or not
        mode = lookup(result, "settings.load_mode")
        cache = "off" if "XnnpackBackend" in (result.get("backends") or ()) else None
        spin = "long" if lookup(result, "runner.flavour") == "android-ndk" else "short"
        options = {"load_mode": mode, "weight_cache": cache, "pool_spin": spin}
        asked -= {"like", "load_mode"} if mode == "read" else {"like"}
    return {**options, "pool_spin": None} if result["threads"] == 1 else options, asked


def _code_in_rss(result: Result) -> str:
    is_footprint = lookup(result, "device_info.platform") in ("macos", "ios")
    return "counted" if result.get("rss_counts_code", not is_footprint) else "left out"


def _encoder_in_first_token(result: Result) -> str | None:
    if lookup(result, "generation.encoder"):
        return "counted"
    return "left out" if result.get("generation") and result["method"] == "decoder" else None


def basis(metric: Metric, *conditions: Conditions) -> Doubt | None:
    """The doubt that reaches this metric. Threads that spin as they wait make a count follow the clock."""
    if metric is INSTRUCTIONS and all(one["chosen"].get("threads") == 1 for one in conditions):
        return None
    return metric.rests_on


def doubts(metric: Metric, conditions: Conditions) -> list[str]:
    """The codes of the warnings that put this figure in doubt."""
    reached = basis(metric, conditions)
    return [code for code in conditions["doubts"] if reached and entry_of(code).doubt is reached]


def mismatch(metric: Metric, base: Conditions, new: Conditions) -> str | None:
    """What nobody chose, differs and moves this figure. A fact that one of them lacks is no difference."""
    reached = metric.rests_on
    names = [name for name, moved in _METHODS.items() if reached in moved] + ["meter"] * (metric is ENERGY)
    names += ["code_in_rss"] * (metric.name == "peak_rss_bytes")
    names += ["encoder_in_first_token"] * (metric is FIRST_TOKEN)
    if base["chosen"].get("device") != new["chosen"].get("device"):
        names = [name for name in names if not name.startswith("default_")]  # they come with the device
    elif reached:
        names += DEVICE_FACTS
    known = (name for name in names if None not in (base["found"].get(name), new["found"].get(name)))
    return ", ".join(differences(base["found"], new["found"], known)) or None


def differences(base: Mapping[str, Any], new: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Such as `threads (2 and 4)`."""
    pairs = {name: [_shown(side.get(name)) for side in (base, new)] for name in names}
    return [f"{name} ({before} and {after})" for name, (before, after) in pairs.items() if before != after]


def _shown(value: object) -> str:
    return "unset" if value is None else str(value)
