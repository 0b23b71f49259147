"""What each setting accepts. A flag and the suite's key of the same name share this."""

from pathlib import Path
from typing import Any

from orchestrator.catalogue.settings import PASSES
from orchestrator.config.node import Node
from orchestrator.config.values import Schema, read_value, several

_WEEK = 7 * 24 * 3600


def _count(minimum: int, maximum: int, description: str) -> Schema:
    return {"type": "integer", "minimum": minimum, "maximum": maximum, "description": description}


def _seconds(description: str, lower_bound: str = "exclusiveMinimum") -> Schema:
    return {
        "type": "number",
        "format": "seconds",
        lower_bound: 0,
        "maximum": _WEEK,
        "description": description,
    }


SETTINGS: dict[str, Schema] = {
    "passes": several({"type": "string", "enum": list(PASSES)}, "What to measure."),
    "threads": _count(1, 1024, "The size of the thread pool."),
    "cpus": several({"type": "string"}, "big, little, or cores such as 0,4-7."),
    "launches": _count(1, 100_000, "Fresh processes to time."),
    "iterations": _count(1, 10_000_000, "Timed inferences in each launch."),
    "warmup": _count(0, 10_000_000, "Untimed inferences before them."),
    "time_budget": _seconds("Time to spend on timing each model, or on a verdict."),
    "timeout": _seconds("The longest time for one launch."),
    "seed": _count(0, 2**32 - 1, "Seed of the generated inputs and of the order of turns."),
    "load_mode": {"type": "string", "enum": ["read", "mmap"], "description": "How the model is loaded."},
    "executorch": {"type": "string", "description": "The version of the runtime to build against."},
    "runner": {
        "type": "string",
        "format": "path",
        "description": "A bundle from `orchestrate runner build`.",
    },
    "counters": several({"type": "string"}, "The events to count."),
    "counter_source": {
        "type": "string",
        "enum": ["auto", "perf_event", "simpleperf"],
        "description": "What reads the counters.",
    },
    "profile_details": {
        "type": "boolean",
        "description": "Add shapes, dtypes and source lines to operators.",
    },
    "memory_events": _count(1000, 100_000_000, "The most allocation events that the memory pass keeps."),
    "cooldown": _seconds("The longest wait for a hot device.", "minimum"),
    "stable_clocks": {"type": "boolean", "description": "Fix the device's clocks during the run."},
    "threshold": {
        "type": "number",
        "format": "percentage",
        "description": "The smallest change that matters, such as 2%.",
    },
    "inputs": {"type": "string", "format": "path", "description": "A .npy or .npz file of inputs."},
    "atol": {"type": "number", "minimum": 0, "description": "Absolute tolerance of the output check."},
    "rtol": {"type": "number", "minimum": 0, "description": "Relative tolerance of the output check."},
    "min_sqnr": {
        "type": "number",
        "format": "decibels",
        "description": "The lowest SQNR that passes, in dB.",
    },
}


def parse_setting(name: str, text: str) -> Any:
    """A flag's value. Relative paths start from the current folder."""
    return read_setting(name, Node(text, Path("command line"), line=None))


def read_setting(name: str, node: Node) -> Any:
    if name == "cpus":
        return _cpus(node)
    value = read_value(node, SETTINGS[name])
    if name == "passes":
        return tuple(known for known in PASSES if known in value)
    if name == "counters":
        from orchestrator.catalogue.events import check_events

        with node.blamed():
            return check_events(value)
    if name == "threshold" and value >= 1:
        raise node.error(f"must be below 100%, not {node.text()}")
    return value


def _cpus(node: Node) -> str:
    from device_agents.state.topology import parse_cpu_list

    text = ",".join(item.text() for item in node.items() or [node]).casefold().replace(" ", "")
    if text not in ("big", "little"):
        with node.blamed():
            parse_cpu_list(text)
    return text
