"""What a run found, in words, so that every format says the same."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import find_metric
from orchestrator.catalogue.result import Budget as StoredBudget
from orchestrator.catalogue.result import Comparison, Document, Result
from orchestrator.catalogue.result.comparison import Agreement
from orchestrator.catalogue.result.trace import OperatorType, Profile
from orchestrator.catalogue.units import COUNT, UNITS, significant
from orchestrator.catalogue.warnings import Gravity, entry_of
from orchestrator.catalogue.wording import name_of, pair_name, sentence, title_of, verdict_text
from orchestrator.export.description import describe_export
from orchestrator.report import layers

_NAMED_PLACES = 3
_NAMED_INPUTS = 6
_SOURCES = {
    "user": "from --inputs",
    "export": "from the export",
    "bundled": "from the bundle",
    "prompt": "from the prompt",
}


class Described(Comparison):
    name: str
    title: str
    verdict_text: str  # in the metric's own words, such as `larger`
    base_text: str
    new_text: str
    medians_text: str | None  # each side's own, where they are not the two above
    remarks: list[str]


class Budget(NamedTuple):
    title: str
    value: str
    limit: str
    state: str
    broken: bool


class Notice(NamedTuple):
    message: str
    remedy: str
    where: str
    code: str
    everywhere: bool  # every result has it

    @property
    def leads(self) -> bool:
        """It changes what a comparison means, so it comes before it."""
        return entry_of(self.code).gravity is Gravity.MEANING


def operator_types(profile: Profile) -> list[OperatorType]:
    """The table by type. A delegate that names its operators keeps only the rest as its own, so say that."""
    itemised = {entry["backend"] for entry in profile["by_type"] if entry["kind"] == "delegate_operator"}
    return [
        {**entry, "name": f"{entry['name']}, unattributed", "kind": "unattributed"}
        if entry["kind"] == "delegate" and entry["name"] in itemised
        else entry
        for entry in profile["by_type"]
    ]


def command_to_repeat(document: Document) -> str:
    """Without a benchmark's `--out`, which now holds this run and would be refused."""
    command = document["command"]
    if command[1:2] == ["merge"]:
        return shlex.join(command)
    return shlex.join(
        word for before, word in pairwise(["", *command]) if "--out" not in (before, word.partition("=")[0])
    )


def caveats(results: Sequence[Result]) -> list[str]:
    """What holds for the figures even when nothing went wrong."""
    simulated = (
        f"{result['device']} is simulated, so its times say nothing about real hardware."
        for result in results
        if lookup(result, "device_info.simulated")
    )
    return list(dict.fromkeys([*simulated, *(caveat for result in results for caveat in result["caveats"])]))


def budgets(result: Result) -> list[Budget]:
    return [_budget(entry) for entry in result.get("budgets", ())]


def _budget(entry: StoredBudget) -> Budget:
    metric = find_metric(entry["metric"])
    unit = UNITS.get(entry["unit"], COUNT)
    unjudged = "not measured" if entry["value"] is None else "not judged"
    return Budget(
        title=title_of(entry["metric"]),
        value=unit.show(entry["value"]),
        limit="at least " * bool(metric and metric.better == "higher") + unit.show(entry["limit"]),
        state={True: "broken", False: "met", None: unjudged}[entry["broken"]],
        broken=bool(entry["broken"]),
    )


def output_check(result: Result) -> str | None:
    """How the outputs compare with the reference, where there is one."""
    check = result.get("correctness")
    if not check or check["status"] == "unchecked":
        return None
    facts = _error_facts(check["max_abs_error"], check["sqnr_db"])
    matching, total = check.get("matching_tokens", (0, 0))
    tokens = f"first {matching} of {total} tokens as in eager PyTorch" if total else ""
    return ", ".join(filter(None, (check["status"], facts, tokens)))


def warnings(results: Sequence[Result], comparisons: Sequence[Comparison]) -> list[Notice]:
    """Each warning once, with the results that have it, the gravest first."""
    sources = [(name_of(result), result["warnings"]) for result in results]
    sources += [(f"{pair_name(c)} on {c['device']}", c.get("warnings", ())) for c in comparisons]
    places: dict[tuple[str, str, str], dict[str, None]] = {}
    for place, found in sources:
        for warning in found:
            places.setdefault((warning["code"], warning["message"], warning["remedy"]), {})[place] = None
    every = {name_of(result) for result in results}
    notices = [
        Notice(sentence(message), remedy, _list(list(where)), code, everywhere=where.keys() == every)
        for (code, message, remedy), where in places.items()
    ]
    return sorted(notices, key=lambda notice: entry_of(notice.code).gravity)


def inputs(result: Result) -> str | None:
    """Such as `float32[1,3,224,224], generated`."""
    given = [value for value in result.get("inputs", ()) if value["shape"] is not None]
    tensors = [f"{value['dtype']}[{','.join(map(str, value['shape'] or ()))}]" for value in given]
    more = [f"and {len(tensors) - _NAMED_INPUTS} more"] if len(tensors) > _NAMED_INPUTS else []
    sources = dict.fromkeys(_SOURCES.get(value["source"], value["source"]) for value in given)
    return ", ".join([*tensors[:_NAMED_INPUTS], *more, *sources]) or None


def _list(places: Sequence[str]) -> str:
    more = len(places) - _NAMED_PLACES
    return "; ".join(places[:_NAMED_PLACES]) + (f"; and {more} more" if more > 0 else "")


def described(comparison: Comparison) -> Described:
    title = title_of(comparison["metric"])
    unit = UNITS.get(comparison["unit"], COUNT)
    values = [lookup(comparison, f"{side}.value") for side in ("base", "new")]
    base_text, new_text = unit.show_pair(*values)
    own = [lookup(comparison, f"{side}.median") for side in ("base", "new")]
    shown, medians = ([unit.show(one) for one in pair] for pair in (values, values if None in own else own))
    return {
        **comparison,
        "name": pair_name(comparison),
        "title": title,
        "verdict_text": verdict_text(comparison),
        "base_text": base_text,
        "new_text": new_text,
        "medians_text": None if medians == shown else " and ".join(medians),
        "remarks": list(_remarks(comparison, title)),
    }


def own_medians(pair: Sequence[Described]) -> list[str]:
    """A sentence, if the paired figures are not simply the sides' medians."""
    listed = "; ".join(f"{one['title']} {one['medians_text']}" for one in pair if one["medians_text"])
    return [f"New is the base times the paired ratio. Each side's own median: {listed}."] if listed else []


def export(result: Result) -> str | None:
    """What the export made of the model."""
    return describe_export(facts) if (facts := result.get("export")) and "recipe" in facts else None


def by_pair(comparisons: Sequence[Comparison]) -> dict[str, list[Described]]:
    """Under the name of the pair and its device."""
    pairs: dict[str, list[Described]] = {}
    for comparison in map(described, comparisons):
        pairs.setdefault(f"{comparison['name']} on {comparison['device']}", []).append(comparison)
    return pairs


def _remarks(comparison: Comparison, title: str) -> Iterator[str]:
    if comparison["reason"]:
        yield sentence(f"{title}: {comparison['reason']}")
    yield from layers.changes(comparison)
    if "first_differing_token" in comparison:
        first = comparison["first_differing_token"]
        yield (
            "The sides generate the same tokens."
            if first is None
            else f"The sides first differ at generated token {first + 1}."
        )
    if outputs := comparison.get("outputs"):
        yield _outputs_remark(outputs)


def _outputs_remark(outputs: Agreement) -> str:
    state = {True: "agree", False: "differ", None: "were not compared"}[outputs["agree"]]
    facts = _error_facts(outputs["max_abs_diff"], outputs["sqnr_db"], " between the sides")
    facts = ", ".join(filter(None, (facts, outputs["reason"])))
    return sentence(f"The outputs {state}" + (f": {facts}" if facts else ""))


def _error_facts(largest: float | None, sqnr_db: float | None, between: str = "") -> str:
    facts = (
        largest is not None and f"largest difference {largest:.3g}",
        sqnr_db is not None and f"SQNR {significant(sqnr_db)} dB{between}",
    )
    return ", ".join(fact for fact in facts if fact)
