"""What `orchestrate inspect` prints."""

from collections import Counter
from collections.abc import Mapping, Sequence

from device_agents.contract import Json
from orchestrator.catalogue.result.common import Operand
from orchestrator.catalogue.wording import plural
from orchestrator.formats.overview import MethodOverview, Overview
from orchestrator.report.figures import size
from orchestrator.report.layout import wrap

_MOST_LISTED = 12


def render(name: str, model: Overview, built_for: Sequence[Json] = ()) -> str:
    weights = [f"{dtype} {size(count)}" for dtype, count in model["weights"].items()]
    constants = [f"{key} = {', '.join(map(str, values))}" for key, values in model["constants"].items()]
    blobs, external = model["other_delegate_bytes"], model["external_tensors"]
    facts = {
        "Backends": ", ".join(model["backends"]) or "none, only CPU kernels",
        "Compiled for": "; ".join(map(_target, built_for)),
        "Weights": ", ".join(weights) or ("" if blobs else "none"),
        "Inside other delegates": size(blobs) if blobs else "",
        "In a .ptd": plural(external, "tensor") if external else "",
        "Constants": "; ".join(constants),
        "Too old to run": "it stores its constants inline; export it again" if model["too_old"] else "",
    }
    parts = [_block(f"{name}: {size(model['bytes'])}", facts), *map(_method, model["methods"])]
    return "\n\n".join(parts)


def _target(built: Json) -> str:
    """Such as `SM8650, QAIRT 2.51.0, Hexagon V75`."""
    versions = (f"{name} {version}" for name, version in built["versions"].items())
    return ", ".join([" or ".join(built["chips"]) or "any chip", *versions])


def _method(method: MethodOverview) -> str:
    partitions = method["partitions"]
    backends = Counter(partition["backend"] for partition in partitions)
    delegated: Counter[str] = Counter()
    for partition in partitions:
        delegated.update(partition["operators"] or {})
    facts = {
        "Inputs": _listed(list(map(_value, method["inputs"]))) or "none",
        "Outputs": _listed(list(map(_value, method["outputs"]))) or "none",
        "Partitions": ", ".join(f"{count} of {backend}" for backend, count in backends.items()),
        "Delegated": _counted(dict(delegated.most_common())),
        "Fallbacks": (_counted(method["fallbacks"]) or "none") if partitions else "",
        "CPU kernels": "" if partitions else _counted(method["kernels"]),
        "Planned memory": size(method["planned_bytes"]),
    }
    return _block(f"Method {method['name']}", facts)


def _block(title: str, facts: Mapping[str, str]) -> str:
    lines = (line for key, fact in facts.items() if fact for line in wrap(f"{key}: {fact}", "  ", "    "))
    return "\n".join([*wrap(title), *lines])


def _value(value: Operand | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value['dtype']}[{','.join(map(str, value['shape']))}]" + " at most" * value.get(
        "dynamic", False
    )


def _counted(counts: Mapping[str, int]) -> str:
    return _listed([f"{count} {name}" for name, count in counts.items()])


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f", and {more} more" if more > 0 else "")
