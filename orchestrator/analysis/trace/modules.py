"""The time by PyTorch module, and where the CPU kernels came from."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from orchestrator.analysis.trace.table import leaves
from orchestrator.catalogue.result.trace import FallbackCause, Module, ModuleGroup, Operator, Profile
from orchestrator.formats.program import NO_FALLBACKS
from orchestrator.readings.work import is_product

_MOST_GROUPS = 8
_MOST_CAUSES = 20
_WORTH_OPENING = 0.5  # of the named time


def by_module(profile: Profile) -> list[Module]:
    own: dict[str, float] = defaultdict(float)
    total: dict[str, float] = defaultdict(float)
    flops: dict[str, float] = defaultdict(float)
    unknown: set[str] = set()
    for row in leaves(profile):
        if (module := row.get("module")) is None:
            continue
        own[module] += row["self_ms"]
        for outer in _outwards(module):
            total[outer] += row["self_ms"]
            if (work := row.get("flops")) is not None:
                flops[outer] += work * row["calls"]
            elif is_product(row["name"]) or row.get("kind") == "delegate":
                unknown.add(outer)
    whole = profile["inference_ms"]
    return [
        {
            "module": module,
            "self_ms": round(own[module], 9),
            "total_ms": round(ms, 9),
            "share": min(ms / whole, 1) if whole else None,
            "flops": None if module in unknown else flops.get(module),
        }
        for module, ms in sorted(total.items(), key=lambda entry: (-round(entry[1], 9), len(entry[0])))
    ]


def folded_names(modules: Iterable[Module]) -> dict[str, str]:
    """`layer.*.attention` for `layer.3.attention`. A number stays on a module with no parts, or no repeat."""
    names = [row["module"] for row in modules if row["module"]]
    blocks = {_parent(name) for name in names}
    numbered = {name for name in blocks if name.rpartition(".")[2].isdecimal()}
    repeats = Counter(map(_parent, numbered))
    folded = {"": ""}
    for name in sorted(names, key=len):
        last = "*" if name in numbered and repeats[_parent(name)] > 1 else name.rpartition(".")[2]
        folded[name] = f"{folded[_parent(name)]}.{last}".removeprefix(".")
    return folded


def top_modules(modules: list[Module], inference_ms: float) -> list[ModuleGroup]:
    """Opens each module that holds most of the time, so that the heaviest parts show."""
    folded = folded_names(modules)
    members: dict[str, list[Module]] = defaultdict(list)
    for row in modules:
        members[folded[row["module"]]].append(row)
    parents = {_parent(name) for name in members if name}
    totals = {name: sum(row["total_ms"] for row in rows) for name, rows in members.items()}
    opened = {name for name in parents if totals[name] > _WORTH_OPENING * totals[""]}
    groups: list[ModuleGroup] = []
    for name, rows in members.items():
        ms = sum(row["self_ms"] for row in rows) if name in opened else totals[name]
        if ms and _parent(name) in opened:
            share = min(ms / inference_ms, 1)
            groups.append(
                {"module": name, "own": name in opened, "instances": len(rows), "ms": ms, "share": share}
            )
    return sorted(groups, key=lambda group: -group["ms"])[:_MOST_GROUPS]


def fallback_causes(profile: Profile) -> list[FallbackCause]:
    folded = folded_names(profile.get("by_module", ()))
    groups: dict[tuple[str | None, str | None], list[Operator]] = defaultdict(list)
    for row in sorted(profile["operators"] if profile["fallbacks"] else (), key=lambda row: -row["self_ms"]):
        if row["kind"] == "kernel" and not row["name"].startswith(NO_FALLBACKS):
            module = row.get("module")
            groups[next(iter(row.get("torch_ops", ())), None), module and folded[module]].append(row)
    causes: list[FallbackCause] = [
        {
            "torch_op": torch_op,
            "module": module,
            "kernels": list(dict.fromkeys(row["name"] for row in rows)),
            "refusals": list(dict.fromkeys(refusal for row in rows if (refusal := row.get("refusal")))),
            "self_ms": sum(row["self_ms"] for row in rows),
            "share": sum(row["share"] or 0 for row in rows) if profile["inference_ms"] else None,
        }
        for (torch_op, module), rows in groups.items()
    ]
    return sorted(causes, key=lambda cause: -cause["self_ms"])[:_MOST_CAUSES]


def _parent(module: str) -> str:
    return module.rpartition(".")[0]


def _outwards(module: str) -> Iterable[str]:
    while module:
        yield module
        module = _parent(module)
    yield ""
